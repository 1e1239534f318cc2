// Storage and timelines that only keep books, and check how they are used.
#pragma once

#include "memory/memory_manager.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"

#include <cubedock/error.hpp>

#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <map>
#include <set>

namespace cubedock::detail {

class MockStream final : public StreamProgress {
 public:
  using StreamProgress::StreamProgress;

  bool poll(std::uint64_t position) override {
    ++questions;
    note_reached(finished);
    return finished >= position;
  }

  void wait(std::uint64_t position) override {
    ++questions;
    finished = std::max(finished, position);
    note_reached(finished);
  }

  /// Queues a command that reads the buffer.
  std::uint64_t use(const Buffer& buffer) {
    Access::block(buffer)->reads.add(Use{this, ++issued});
    return issued;
  }

  std::uint64_t issued = 0;
  std::uint64_t finished = 0;
  std::uint64_t questions = 0;
};

class MockStorage final : public Storage {
 public:
  static constexpr std::uint64_t granule = 64 * kib;

  explicit MockStorage(bool has_virtual_memory = true) {
    if (has_virtual_memory) traits.granule_size = granule;
  }

  [[nodiscard]] StorageProperties properties() const override { return traits; }

  RawMemory allocate(std::uint64_t size) override {
    take(size);
    return add({.size = size});
  }

  RawMemory reserve(std::uint64_t size) override { return add({.size = size, .is_range = true}); }

  void free(RawMemory memory) noexcept override {
    const Region& region = regions_.at(memory.handle);
    on_release(memory.handle, 0, region.size);
    backed -= region.is_range ? region.granules.size() * granule : region.size;
    regions_.erase(memory.handle);
  }

  void commit(RawMemory range, std::uint64_t offset, std::uint64_t size) override {
    Region& region = regions_.at(range.handle);
    REQUIRE((offset % granule == 0 && size % granule == 0 && offset + size <= region.size));
    take(size);
    for (std::uint64_t at = offset; at < offset + size; at += granule) {
      if (!region.granules.insert(at).second) FAIL("a granule was committed twice");
    }
  }

  void decommit(RawMemory range, std::uint64_t offset, std::uint64_t size) override {
    on_release(range.handle, offset, offset + size);
    backed -= size;
    for (std::uint64_t at = offset; at < offset + size; at += granule) {
      if (regions_.at(range.handle).granules.erase(at) == 0) FAIL("a granule was not committed");
    }
  }

  [[nodiscard]] bool is_backed(const Block& block) const {
    const Region& region = regions_.at(block.page->memory.handle);
    for (std::uint64_t at = block.offset / granule * granule; at < block.end(); at += granule) {
      if (region.is_range && !region.granules.contains(at)) return false;
    }
    return block.end() <= region.size;
  }

  [[nodiscard]] bool is_empty() const { return regions_.empty(); }

  StorageProperties traits{.memory_size = 64 * gib};
  std::uint64_t capacity = unlimited;  ///< Where the driver refuses.
  std::uint64_t backed = 0;
  std::function<void(cubedock_memory*, std::uint64_t begin, std::uint64_t end)> on_release =
      [](auto...) {};

 private:
  struct Region {
    std::uint64_t size = 0;
    bool is_range = false;
    std::set<std::uint64_t> granules{};
  };

  RawMemory add(Region region) {
    auto* handle = reinterpret_cast<cubedock_memory*>(++handles_);
    regions_.emplace(handle, std::move(region));
    return {handle};
  }

  void take(std::uint64_t size) {
    if (backed + size > capacity) throw Error(ErrorCode::OutOfMemory, "the mock driver is full");
    backed += size;
  }

  std::map<cubedock_memory*, Region> regions_;
  std::uintptr_t handles_ = 0;
};

}  // namespace cubedock::detail
