#pragma once

#include "memory/pools/pool.hpp"

#include <cubedock/config.hpp>

#include <array>
#include <bit>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace cubedock::detail {

class DedicatedPool;

/// The pools that a config asks for on one device, by what they serve.
class PoolSet {
 public:
  PoolSet(const PoolContext& context, const MemoryConfig& config);
  PoolSet(const PoolSet&) = delete;
  PoolSet& operator=(const PoolSet&) = delete;

  /// The transient pools, from the first that might take `size`, which is not zero.
  [[nodiscard]] std::span<Pool* const> candidates(std::uint64_t size) const {
    return {first_candidate_[std::bit_width(size)], transient.end()};
  }

  std::vector<std::unique_ptr<Pool>> all;
  std::vector<Pool*> transient;  ///< In the order in which they are tried.
  Pool* persistent = nullptr;
  DedicatedPool* dedicated = nullptr;  ///< For what no other pool takes.

 private:
  template <class PoolType, class... Arguments>
  PoolType* add_pool(std::string name, const Arguments&... arguments);
  void add_pools(const MemoryConfig& config);
  void add_list(const std::vector<PoolConfig>& list, std::uint64_t max_page_size);
  void add_preset(MemoryPoolsPreset preset, std::uint64_t max_page_size);
  Pool* add_elastic_pool(std::string name, std::uint64_t max_page_size);

  PoolContext context_;
  std::array<std::vector<Pool*>::const_iterator, 65> first_candidate_{};  ///< By bit width.
};

}  // namespace cubedock::detail
