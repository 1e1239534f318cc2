// A device's clock, for one that has the timing extension.
#pragma once

#include "loader/driver.hpp"

namespace cubedock::detail {

[[nodiscard]] inline Owned<cubedock_timestamp> create_timestamp(const Driver& driver,
                                                                cubedock_stream* stream) {
  return driver.create("read the clock", driver.timing->destroy_timestamp,
                       driver.timing->create_timestamp, stream);
}

[[nodiscard]] inline double seconds_between(const Driver& driver, cubedock_timestamp* start,
                                            cubedock_timestamp* end) {
  double seconds = 0;
  driver.call("read the clock", driver.timing->seconds_between, start, end, &seconds);
  return seconds;
}

}  // namespace cubedock::detail
