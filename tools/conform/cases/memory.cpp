// Allocations, and copies between them.
#include "cases/cases.hpp"
#include "far_memory.hpp"

#include <algorithm>

namespace cubedock::conform {
namespace {

constexpr std::array kinds{on_device, on_host};

void distinct(Subject& subject) {
  Stream stream{subject};
  std::vector<Memory> all;
  for (const std::uint64_t size : {1, 3, 16, 255, 256, 4097, 65536, (2 << 20) + 1}) {
    for (const std::uint32_t kind : {on_device, on_host, on_device}) {
      all.push_back(stream.upload(pattern(size, all.size()), kind));
    }
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    stream.expect(all[i].at(), pattern(all[i].size, i), "memory, once others had been written");
    all[i] = {};
  }
}

void alignment(Subject& subject) {
  std::vector<Memory> all;
  for (std::uint64_t size = 1; size < mebibyte; size = size * 2 + 1) {
    for (const std::uint32_t kind : kinds) {
      const void* pointer = all.emplace_back(subject, kind, size).host;
      require(
          reinterpret_cast<std::uintptr_t>(pointer) % std::max(subject.info.alignment, 1UL) == 0,
          "{} bytes of {} memory are at {}, and the device's alignment is {}", size,
          name_of_kind(kind), pointer, subject.info.alignment);
    }
  }
}

void host_pointer(Subject& subject) {
  Stream stream{subject};
  for (const std::uint32_t kind : kinds) {
    const Memory memory{subject, kind, 100'000};
    if (memory.host == nullptr) continue;
    subject.note("{} memory", name_of_kind(kind));
    for (std::uint64_t round = 0; round < 6; round += 2) {
      memory.store(pattern(memory.size, round));
      stream.expect(memory.at(), pattern(memory.size, round), "a copy of what the host wrote");
      stream.write(memory.at(), pattern(memory.size, round + 1));
      expect_equal(memory.load(memory.size), pattern(memory.size, round + 1),
                   "the host's view of what a copy wrote");
    }
  }
}

void too_large(Subject& subject) {
  Stream stream{subject};
  const Bytes bytes = pattern(1000, 1);
  const Memory kept = stream.upload(bytes);
  for (const std::uint32_t kind : kinds) {
    // The last wraps to nothing if it is rounded up.
    for (const std::uint64_t size : {1ULL << 60, ~0ULL}) {
      subject.note("{} bytes of {} memory", size, name_of_kind(kind));
      cubedock_memory* memory = nullptr;
      void* pointer = nullptr;
      subject.plugin.allocate.attempt(subject.device, kind, size, &memory, &pointer)
          .expect(CUBEDOCK_OUT_OF_MEMORY);
      stream.expect(kept.at(), bytes, "older memory, after the refusal");
      stream.expect(stream.upload(bytes, kind).at(), bytes, "new memory, after the refusal");
    }
  }
}

void release_memory(Subject& subject) {
  for (const std::uint32_t kind : kinds) {
    expect_no_leak(fmt::format("allocation of {} memory", name_of_kind(kind)), 16,
                   [&] { return Memory{subject, kind, mebibyte}.handle.share(); });
  }
  // A card's own memory is no part of the process, but it does run out.
  const cubedock_device_info& info = subject.info;
  if (info.kind != CUBEDOCK_DEVICE_DISCRETE || info.memory_size == 0) return;
  const std::uint64_t size = std::min(info.memory_size / 32 - 1, info.max_allocation_size - 1) + 1;
  for (std::uint64_t freed = 0; freed <= info.memory_size; freed += size) {
    subject.note("an allocation of {} bytes, after {} have been freed", size, freed);
    static_cast<void>(Memory{subject, on_device, size});
  }
}

void copy_between(Subject& subject, std::uint32_t from_kind, std::uint32_t to_kind) {
  Stream stream{subject};
  check_copies(stream, from_kind, stream, to_kind,
               [&](auto to, auto from, std::uint64_t size) { stream.copy(to, from, size); });
}

void copy_within(Subject& subject) {
  Stream stream{subject};
  for (const std::uint32_t kind : kinds) {
    Bytes expected = pattern(3003, 1);
    const Memory memory = stream.upload(expected, kind);
    for (const auto& [to, from] : {std::pair{1001, 0}, {0, 2002}}) {
      stream.copy(memory.at(to), memory.at(from), 1001);
      std::copy_n(&expected[from], 1001, &expected[to]);
    }
    stream.expect(memory.at(), expected, fmt::format("{} memory", name_of_kind(kind)));
  }
}

void copy_far(Subject& subject) {
  FarMemory memory{subject};
  Stream stream{subject};
  const std::array<std::uint64_t, 4> offsets{4096, far / 2 - 500, far - 500, far + 4096};
  for (const auto offset : offsets) {
    const Memory piece = stream.upload(pattern(1000, offset));
    memory.scatter(stream, {offset, piece.size}, piece.at());
    stream.finish();
  }
  for (const auto offset : offsets) {
    stream.expect(memory.at(offset), pattern(1000, offset), fmt::format("offset {}", offset));
  }
}

}  // namespace

void check_copies(Stream& there, std::uint32_t from_kind, Stream& here, std::uint32_t to_kind,
                  const Copy& copy) {
  constexpr std::uint64_t size = 4 * mebibyte;
  const Bytes source = pattern(size, 1);
  Bytes expected = pattern(size, 2);
  const Memory from = there.upload(source, from_kind), to = here.upload(expected, to_kind);
  std::uint64_t place = 256;
  const auto add = [&](std::uint64_t count, std::uint64_t from_shift, std::uint64_t to_shift) {
    copy(to.at(place + to_shift), from.at(place + from_shift), count);
    std::copy_n(&source[place + from_shift], count, &expected[place + to_shift]);
    place += (count / 256 + 2) * 256;
  };
  for (const std::uint64_t count : {1, 2, 3, 4, 15, 16, 17, 255, 256, 4099}) {
    for (const std::uint64_t from_shift : {0, 1, 4, 16}) {
      for (const std::uint64_t to_shift : {0, 3, 8}) add(count, from_shift, to_shift);
    }
  }
  add(mebibyte + 1, 5, 2);
  add(size - place, 0, 0);
  here.expect(to.at(), expected, "the destination and what lies around it");
  there.expect(from.at(), source, "the source");
}

Cases memory_cases() {
  Cases cases{
      {"memory.distinct", "An allocation of any size keeps its own bytes.", distinct},
      {"memory.alignment", "Every allocation has the device's alignment.", alignment},
      {"memory.host_pointer", "The host reads and writes memory through its host pointer.",
       host_pointer},
      {"memory.too_large",
       "An allocation that cannot fit is CUBEDOCK_OUT_OF_MEMORY, and changes nothing.", too_large},
      {"memory.release", rules::release, release_memory},
  };
  for (const std::uint32_t from : kinds) {
    for (const std::uint32_t to : kinds) {
      cases.push_back({fmt::format("copy.{}_to_{}", name_of_kind(from), name_of_kind(to)),
                       rules::copy, [=](Subject& subject) { copy_between(subject, from, to); }});
    }
  }
  cases.push_back({"copy.within", "A copy may stay within one allocation.", copy_within});
  cases.push_back({"copy.far", rules::far, copy_far});
  return cases;
}

}  // namespace cubedock::conform
