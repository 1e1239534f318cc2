#include "cpu/memory.hpp"

#include "cpu/cgroup.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

namespace cubedock::cpu {
namespace {

[[noreturn]] void fail(const char* action, std::uint64_t size) {
  const std::error_code cause{errno, std::generic_category()};
  const std::string text = fmt::format("cannot {} {} bytes: {}", action, size, cause.message());
  if (cause != std::errc::not_enough_memory) throw Error(ErrorCode::Internal, text);
  throw Error(ErrorCode::OutOfMemory, text + ", or more mappings than vm.max_map_count");
}

/// With room to move the start up to a granule. A size that would wrap is left for mmap to refuse.
std::size_t padded(std::uint64_t size) {
  return size < granule_size ? size : std::max(size, size + granule_size);
}

}  // namespace

std::uint64_t usable_memory_size() {
  const auto physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
  return std::min(physical, read_cgroup_limits().memory_size);
}

Mapping::Mapping(std::uint64_t size)
    : mapped_size_(padded(size)),
      mapped_(mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapped_ == MAP_FAILED) fail("reserve", size);
  void* start = mapped_;
  if (size >= granule_size) {
    std::size_t space = mapped_size_;
    std::align(granule_size, size, start, space);
    madvise(mapped_, mapped_size_, MADV_HUGEPAGE);  // Only advice: it may be declined.
  }
  data_ = static_cast<std::byte*>(start);
}

Mapping::~Mapping() {
  // At the limit of mappings Linux refuses to open a hole. Then only the addresses are lost.
  if (munmap(mapped_, mapped_size_) != 0) madvise(mapped_, mapped_size_, MADV_DONTNEED);
}

void Mapping::commit(std::uint64_t offset, std::uint64_t size) {
  if (mprotect(data_ + offset, size, PROT_READ | PROT_WRITE) != 0) fail("commit", size);
}

void Mapping::make_executable(std::uint64_t size) {
  if (mprotect(data_, size, PROT_READ | PROT_EXEC) != 0) fail("make executable", size);
}

void Mapping::decommit(std::uint64_t offset, std::uint64_t size) {
  if (mprotect(data_ + offset, size, PROT_NONE) != 0) fail("decommit", size);
  madvise(data_ + offset, size, MADV_DONTNEED);  // Declined only for pages that a program locked.
}

void MemoryBudget::take(std::uint64_t bytes) {
  std::uint64_t taken = taken_.load();
  do {
    if (bytes > size_ - taken) {
      throw Error(ErrorCode::OutOfMemory,
                  fmt::format("cannot commit {} bytes: {} of the machine's {} are taken", bytes,
                              taken, size_));
    }
  } while (!taken_.compare_exchange_weak(taken, taken + bytes));
}

void MappedMemory::commit(std::uint64_t offset, std::uint64_t size) {
  budget_.take(size);
  try {
    mapping_.commit(offset, size);
  } catch (...) {
    budget_.give_back(size);
    throw;
  }
  committed_ += size;
}

void MappedMemory::decommit(std::uint64_t offset, std::uint64_t size) {
  mapping_.decommit(offset, size);
  budget_.give_back(size);
  committed_ -= size;
}

}  // namespace cubedock::cpu
