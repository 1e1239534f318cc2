#pragma once

#include "peers/support.hpp"

#include <cubedock/cubedock.hpp>

#include <memory>
#include <vector>

namespace cubedock::tool {

/// cubedock's side of a benchmark. Its arenas are kept from one workload to the next.
class OwnSide {
 public:
  OwnSide(const Device& device, bool device_clock);

  /// Lays out the operands for the contenders made from now on. No earlier one may be alive.
  void load(const Workload& workload);
  [[nodiscard]] std::unique_ptr<Contender> contender(MatmulOptions options) const;

 private:
  class Product;
  struct Operands {
    Tensor a, b, d;
  };

  Stream stream_;
  bool device_clock_;
  bool from_graph_ = true;
  Buffer inputs_, outputs_;
  LoadedPattern loaded_;
  std::vector<Operands> sets_;
};

}  // namespace cubedock::tool
