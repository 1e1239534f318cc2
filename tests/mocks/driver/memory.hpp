// One address space for the host and all cards, in the host's memory, and who may touch what.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

namespace cubedock::mock {

using Address = std::uint64_t;

/// The owner of pinned memory.
inline constexpr int host = -1;

/// A share of a card's capacity, which is given back when this is destroyed.
struct Physical {
  int device;
  std::uint64_t size;
  bool is_exportable;
};

/// An allocation, or a mapping in a reserved range.
struct Region {
  Address start;
  std::shared_ptr<Physical> physical;
  bool is_mapping = false;
  std::set<int> granted{};  ///< Only these devices may touch a mapping.

  [[nodiscard]] Address end() const { return start + physical->size; }
};

class AddressSpace {
 public:
  static constexpr std::uint64_t granule_size = 2 << 20;

  explicit AddressSpace(std::uint64_t capacity) : capacity_(capacity) {}

  [[nodiscard]] std::shared_ptr<Physical> create(const Physical& wanted);
  [[nodiscard]] Address allocate(int device, std::uint64_t size);
  /// A driver may wait for the card here. This does not, so work that is still queued faults.
  void free(Address address, bool is_pinned);

  [[nodiscard]] Address reserve(std::uint64_t size);
  void unreserve(Address address, std::uint64_t size);
  void map(Address address, std::uint64_t size, const std::shared_ptr<Physical>& physical);
  void unmap(Address address, std::uint64_t size);
  void grant(Address address, std::uint64_t size, int device);
  /// Opens the owner's allocations, but not its mappings. False if they are open already.
  bool enable_access(int device, int owner) { return peers_.emplace(device, owner).second; }

  /// Throws for an address that is in none.
  [[nodiscard]] const Region& region_at(Address address) const;
  /// The start and size of its allocation or reserved range.
  [[nodiscard]] std::pair<Address, std::uint64_t> range_at(Address address) const;
  [[nodiscard]] bool can_access(int device, Address address, std::uint64_t size) const;
  /// Faults unless the device can access the bytes.
  void touch(int device, const void* pointer, std::uint64_t size) const;
  [[nodiscard]] std::uint64_t live_objects() const { return regions_.size() + reserved_.size(); }

 private:
  [[nodiscard]] const Region* find(Address address) const;

  std::uint64_t capacity_;
  std::map<int, std::uint64_t> used_;
  std::map<Address, Region> regions_;
  std::map<Address, std::uint64_t> reserved_;
  std::set<std::pair<int, int>> peers_;
};

}  // namespace cubedock::mock
