#include "cases/cases.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::conform {
namespace {

constexpr std::uint64_t sample_size = 4096;

/// Counts in granules.
class Range {
 public:
  Range(const Subject& subject, std::uint64_t count)
      : slots_(subject.virtual_memory), granule_(slots_.granule_size(subject.device)) {
    cubedock_memory* made = nullptr;
    slots_.reserve(subject.device, count * granule_, &made);
    const bool may_be_mapped = slots_.table.host_pointer != nullptr;
    memory = {subject, made, count * granule_, may_be_mapped ? slots_.host_pointer(made) : nullptr};
  }

  void commit(std::uint64_t first, std::uint64_t count) const {
    slots_.commit(memory.handle, first * granule_, count * granule_);
  }
  void decommit(std::uint64_t first, std::uint64_t count) const {
    slots_.decommit(memory.handle, first * granule_, count * granule_);
  }
  [[nodiscard]] cubedock_address at(std::uint64_t granule, std::int64_t shift = 0) const {
    return memory.at(granule * granule_ + shift);
  }

  /// Both touch the first and the last bytes of a granule.
  void write(Stream& stream, std::uint64_t granule) const {
    for (const auto end : ends(granule)) stream.write(end, pattern(sample_size, end.offset));
  }
  void expect(Stream& stream, std::uint64_t granule) const {
    for (const auto end : ends(granule)) {
      stream.expect(end, pattern(sample_size, end.offset), fmt::format("granule {}", granule));
    }
  }

  Memory memory;

 private:
  [[nodiscard]] std::vector<cubedock_address> ends(std::uint64_t granule) const {
    return {at(granule), at(granule + 1, -std::int64_t{sample_size})};
  }

  const VirtualMemorySlots& slots_;
  std::uint64_t granule_;
};

void largest(Subject& subject) {
  const std::uint64_t granule = subject.virtual_memory.granule_size(subject.device);
  require(std::has_single_bit(granule), "the granule has {} bytes", granule);
  const std::uint64_t count = subject.virtual_memory.max_range_size(subject.device) / granule;
  require(count >= 1, "max_range_size is less than a granule");
  Stream stream{subject};
  const Range range{subject, count};
  range.commit(count - 1, 1);
  range.write(stream, count - 1);
  range.expect(stream, count - 1);
}

void commit(Subject& subject) {
  Stream stream{subject};
  const Range range{subject, 4};
  range.commit(2, 1);
  range.commit(1, 1);
  const Bytes bytes = pattern(sample_size, 1);
  const cubedock_address seam = range.at(2, -1001);
  stream.write(seam, bytes);
  stream.expect(seam, bytes, "bytes across two granules that were committed apart");
  if (range.memory.host == nullptr) return;
  expect_equal(range.memory.load(sample_size, seam.offset), bytes, "the host pointer's view");
}

void regroup(Subject& subject) {
  Stream stream{subject};
  const Range range{subject, 6};
  range.commit(0, 3);
  range.commit(3, 3);
  for (const int granule : {0, 1, 4, 5}) range.write(stream, granule);
  range.decommit(2, 2);
  for (const int granule : {0, 1, 4, 5}) range.expect(stream, granule);
  range.decommit(1, 1);
  range.commit(1, 3);
  for (const int granule : {1, 2, 3}) range.write(stream, granule);
  for (int granule = 0; granule < 6; ++granule) range.expect(stream, granule);
}

void beside_work(Subject& subject) {
  Stream stream{subject};
  Backlog backlog{subject};
  const Range range{subject, 3};
  range.commit(1, 1);
  for (int round = 0; round < 3; ++round) {
    const Bytes bytes = pattern(sample_size, round);
    const Memory source = stream.upload(bytes);
    backlog.queue(stream);
    stream.copy(range.at(1), source.at(), sample_size);
    for (const int granule : {0, 2}) range.commit(granule, 1);
    for (const int granule : {0, 2}) range.decommit(granule, 1);
    stream.expect(range.at(1), bytes, "a granule that was in use meanwhile");
  }
}

void ranges_on_threads(Subject& subject) {
  in_parallel(4, 4, [&](std::size_t) {
    Stream stream{subject};
    const Range range{subject, 4};
    for (int granule = 0; granule < 4; ++granule) {
      range.commit(granule, 1);
      range.write(stream, granule);
      range.expect(stream, granule);
      range.decommit(granule, 1);
    }
  });
}

void release_ranges(Subject& subject) {
  expect_no_leak("range that is freed with a granule committed", 8, [&] {
    const Range range{subject, 2};
    range.commit(1, 1);
    return range.memory.handle.share();
  });
}

}  // namespace

Cases virtual_memory_cases() {
  return {
      {"virtual_memory.largest", "The granule is a power of two, and the largest range works.",
       largest},
      {"virtual_memory.commit", "Committed granules are device memory like any other.", commit},
      {"virtual_memory.regroup", "decommit takes granules however they were committed.", regroup},
      {"virtual_memory.beside_work", "commit and decommit do not disturb work on other granules.",
       beside_work},
      {"virtual_memory.threads", "Several threads may each work on a range.", ranges_on_threads},
      {"virtual_memory.release", rules::release, release_ranges},
  };
}

}  // namespace cubedock::conform
