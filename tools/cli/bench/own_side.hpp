#pragma once

#include "peers/support.hpp"

#include <cubedock/cubedock.hpp>

#include <memory>

namespace cubedock::tool {

/// cubedock's side of a benchmark. Its arenas are kept from one workload to the next.
class OwnSide {
 public:
  OwnSide(const Device& device, bool device_clock);

  /// Prepares the data for the contenders made from now on. No earlier one may be alive.
  void load(const Workload& workload);
  [[nodiscard]] std::unique_ptr<Contender> contender(MatmulOptions options) const;

 private:
  class Product;

  Stream stream_;
  bool device_clock_;
  bool from_graph_ = true;
  Buffer inputs_, outputs_;
  LoadedPattern loaded_;
  Problem problem_;
};

}  // namespace cubedock::tool
