// The graphs that have run lately, and the recordings of those that have run twice.
#pragma once

#include <cubedock/stream.hpp>

#include <ggml.h>

#include <list>
#include <optional>
#include <string>

namespace cubedock::ggml {

class Recordings {
 public:
  struct Entry {
    std::string signature;  ///< All that its commands depend on, but for the packing of weights.
    std::uint64_t uid = 0;  ///< ggml's name for it when it last ran, or 0.
    bool may_record = false;
    std::optional<Graph> recording{};
    std::uint64_t scratch_size = 0;  ///< What the recording keeps.
  };

  /// The graph's entry, which is new unless the same nodes have run at the same addresses.
  [[nodiscard]] std::shared_ptr<Entry> entry_for(const ggml_cgraph& graph);
  void clear() { entries_.clear(); }

 private:
  std::list<std::shared_ptr<Entry>> entries_;  ///< The one used last comes first.
};

}  // namespace cubedock::ggml
