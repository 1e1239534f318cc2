#include "driver/memory.hpp"

#include "driver/failure.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace cubedock::mock {
namespace {

void* pointer_to(Address address) { return std::bit_cast<void*>(address); }

/// At `place`, or anywhere if that is zero. Pages cost nothing until they are touched.
Address map_pages(Address place, std::uint64_t size, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place != 0 ? MAP_FIXED : 0);
  void* pages = mmap(pointer_to(place), size, protection, flags, -1, 0);
  require(pages != MAP_FAILED, "the host has no room", Status::OutOfMemory);
  const auto address = std::bit_cast<Address>(pages);
  // No driver promises zeros.
  if (protection != PROT_NONE) std::memset(pages, 0xa5, std::min<std::uint64_t>(size, 64 << 10));
  return address;
}

}  // namespace

std::shared_ptr<Physical> AddressSpace::create(const Physical& wanted) {
  std::uint64_t& used = used_[wanted.device];
  require(wanted.size != 0, "a size is not zero");
  require(wanted.size <= capacity_ - used, "the card is full", Status::OutOfMemory);
  used += wanted.size;
  return {new Physical{wanted}, [&used](Physical* physical) {
            used -= physical->size;
            delete physical;
          }};
}

Address AddressSpace::allocate(int device, std::uint64_t size) {
  std::shared_ptr<Physical> physical = create({device, size, true});
  const Address address = map_pages(0, size, PROT_READ | PROT_WRITE);
  regions_.emplace(address, Region{address, std::move(physical)});
  return address;
}

void AddressSpace::free(Address address, bool is_pinned) {
  const Region& region = region_at(address);
  require(region.start == address && !region.is_mapping, "only an allocation's start is freed");
  require((region.physical->device == host) == is_pinned, "each kind has its own call to free it");
  munmap(pointer_to(address), region.physical->size);
  regions_.erase(address);
}

Address AddressSpace::reserve(std::uint64_t size) {
  require(size != 0 && size % granule_size == 0, "a range is whole granules");
  require(size <= std::uint64_t{1} << 47, "there are too few addresses", Status::OutOfMemory);
  const Address pages = map_pages(0, size + granule_size, PROT_NONE);
  const std::uint64_t lead = -pages % granule_size;
  munmap(pointer_to(pages), lead);
  munmap(pointer_to(pages + lead + size), granule_size - lead);
  reserved_.emplace(pages + lead, size);
  return pages + lead;
}

void AddressSpace::unreserve(Address address, std::uint64_t size) {
  require(reserved_.contains(address) && reserved_.at(address) == size, "a range is freed whole");
  require(regions_.lower_bound(address) == regions_.lower_bound(address + size),
          "a range is unmapped before it is freed");
  munmap(pointer_to(address), size);
  reserved_.erase(address);
}

void AddressSpace::map(Address address, std::uint64_t size,
                       const std::shared_ptr<Physical>& physical) {
  const auto [start, length] = range_at(address);
  require(reserved_.contains(start) && address + size <= start + length, "a mapping is in a range");
  require(address % granule_size == 0 && size == physical->size, "a mapping is whole granules");
  require(find(address) == nullptr &&
              regions_.lower_bound(address) == regions_.lower_bound(address + size),
          "addresses are mapped once");
  map_pages(address, size, PROT_READ | PROT_WRITE);
  regions_.emplace(address, Region{address, physical, true});
}

void AddressSpace::unmap(Address address, std::uint64_t size) {
  const Region& region = region_at(address);
  require(region.is_mapping && region.start == address && region.physical->size == size,
          "a mapping is unmapped whole");
  map_pages(address, size, PROT_NONE);
  regions_.erase(address);
}

void AddressSpace::grant(Address address, std::uint64_t size, int device) {
  for (Address at = address; at < address + size; at = region_at(at).end()) {
    require(region_at(at).is_mapping && regions_.contains(at), "access is set on whole mappings");
    regions_.at(at).granted.insert(device);
  }
}

const Region& AddressSpace::region_at(Address address) const {
  const Region* region = find(address);
  require(region != nullptr, "the driver does not know the address");
  return *region;
}

std::pair<Address, std::uint64_t> AddressSpace::range_at(Address address) const {
  if (auto range = reserved_.upper_bound(address); range != reserved_.begin()) {
    --range;
    if (address - range->first < range->second) return *range;
  }
  const Region& region = region_at(address);
  return {region.start, region.physical->size};
}

bool AddressSpace::can_access(int device, Address address, std::uint64_t size) const {
  for (Address at = address; at < address + size;) {
    const Region* region = find(at);
    if (region == nullptr) return false;
    if (!region->is_mapping) {
      const int owner = region->physical->device;
      return at == address && address + size <= region->end() &&
             (owner == host || owner == device || peers_.contains({device, owner}));
    }
    if (!region->granted.contains(device)) return false;
    at = region->end();
  }
  return true;
}

void AddressSpace::touch(int device, const void* pointer, std::uint64_t size) const {
  require_on_card(can_access(device, std::bit_cast<Address>(pointer), size),
                  "a card touches only memory that is mapped for it");
}

const Region* AddressSpace::find(Address address) const {
  auto region = regions_.upper_bound(address);
  if (region == regions_.begin() || address >= (--region)->second.end()) return nullptr;
  return &region->second;
}

}  // namespace cubedock::mock
