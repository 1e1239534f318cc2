// Values at any alignment, in exactly their own width.
#pragma once

#include <cstring>

namespace cubedock::mock {

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(void* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

}  // namespace cubedock::mock
