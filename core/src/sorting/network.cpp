// A bitonic network, in which a group of units sorts a row that it holds in registers.
//
// What it sorts are entries: a key, and below that the element's position. No two are equal, so the
// sort is stable, and the padding stays behind every element.
#include "lang/trace/indexing.hpp"
#include "sorting/keys.hpp"
#include "sorting/methods.hpp"

namespace cubedock::sorting {
namespace {

using lang::Index;
using Entry = lang::Value<>;
using Entries = std::vector<Entry>;

/// An entry is an i32, an i64, or a vector of two i64.
class EntryFormat {
 public:
  EntryFormat(const Keys& keys, int size) : keys_(keys), size_(size) {}

  /// In bytes.
  static int size_for(const Job& job) {
    if (job.order.bits + std::bit_width(job.length) <= 32) return 4;
    return job.order.bits <= 32 && job.length <= UINT32_MAX ? 8 : 16;
  }

  [[nodiscard]] DType dtype() const { return size_ == 4 ? DType::I32 : DType::I64; }
  [[nodiscard]] int width() const { return size_ == 16 ? 2 : 1; }

  [[nodiscard]] Entry of(const lang::Value<>& element, const Index& position,
                         const Index& length) const {
    const lang::Value<> key = cast(keys_.of(element), dtype());
    const Entry entry = size_ == 16 ? lang::vector({key, position})
                                    : key << position_bits() | cast(position, dtype());
    return select(position < length, entry, size_ == 4 ? INT32_MAX : INT64_MAX);
  }

  [[nodiscard]] lang::Value<> position_in(const Entry& entry) const {
    return size_ == 16 ? entry.element(1) : entry & ((std::int64_t{1} << position_bits()) - 1);
  }

 private:
  [[nodiscard]] int position_bits() const { return size_ == 4 ? 32 - keys_.bits() : 32; }

  Keys keys_;
  int size_;
};

lang::Value<> precedes(const Entry& a, const Entry& b) {
  if (a.width() == 1) return a < b;
  return a.element(0) < b.element(0) ||
         (a.element(0) == b.element(0) && a.element(1) < b.element(1));
}

void put_in_order(Entry& low, Entry& high) {
  const Entry a = low, b = high;
  low = a.width() == 1 ? minimum(a, b) : select(precedes(a, b), a, b);
  high = a ^ b ^ low;  // A card would compare twice for a maximum.
}

/// Sorts each bitonic run of `size` among a unit's own entries, upwards and downwards in turn.
void merge_own(Entries& entries, std::size_t size) {
  for (std::size_t distance = size / 2; distance != 0; distance /= 2) {
    for (std::size_t low = 0; low < entries.size(); ++low) {
      if ((low & distance) != 0) continue;
      const std::size_t turned = (low & size) != 0 ? distance : 0;
      put_in_order(entries[low + turned], entries[low + distance - turned]);
    }
  }
}

/// The entries of a group of units, of which each holds `count` neighbours.
class Network {
 public:
  Network(const EntryFormat& format, int group, int count)
      : group_(group),
        member_(lang::unit_pos() % group),
        exchange_(lang::shared(format.dtype(), {format.width(), lang::cube_size() * count})) {}

  /// A run that must descend is sorted upwards with its bits inverted.
  Entries sorted(Entries entries) {
    invert_where((member_ & 1) != 0, entries);
    for (std::size_t size = 2; size <= entries.size(); size *= 2) merge_own(entries, size);
    if (group_ == 1) return entries;

    for (const Entry& entry : entries) held_.emplace_back(entry);
    lang::Variable<int> half = 1;
    lang::loop_while([&] { return half < group_; },
                     [&] {
                       merge_halves(half);
                       half *= 2;
                     });
    return read();
  }

  /// Deals out the values so that neighbouring units have neighbouring ones.
  [[nodiscard]] Entries dealt(const Entries& values) const {
    const auto count = static_cast<int>(values.size());
    const auto slot = [&](const Index& rank) {
      const Index at = lang::unit_pos() / group_ * group_ * count + rank;
      return exchange_(0, at ^ (at / 16 % 16));  // Each lane then has a bank of its own.
    };
    lang::barrier();
    for (int i = 0; i < count; ++i) slot(member_ * count + i) = values[i];
    lang::barrier();
    Entries found;
    for (int i = 0; i < count; ++i) found.emplace_back(slot(i * group_ + member_));
    return found;
  }

 private:
  void merge_halves(const lang::Value<int>& half) {
    const lang::Value<int> member = cast(member_, DType::I32);
    Entries entries = read();
    invert_where(((member & half) != 0) != ((member & half * 2) != 0), entries);
    write(entries);

    lang::Variable<int> distance = half;
    const auto meet_down_to = [&](int least, Entries (Network::*fetch)(const Index&) const) {
      lang::loop_while(
          [&] { return distance >= least; },
          [&] {
            const Entries own = read(), others = (this->*fetch)(cast(distance, DType::I64));
            const lang::Value<> is_low = (member & distance) == 0;
            for (std::size_t i = 0; i < own.size(); ++i) {
              held_[i] = select(precedes(own[i], others[i]) == is_low, own[i], others[i]);
            }
            distance >>= 1;
          });
    };
    const int lanes = known(lang::plane_size());
    if (group_ > lanes) meet_down_to(lanes, &Network::from_other_plane);
    if (lanes > 1) meet_down_to(1, &Network::from_other_lane);

    entries = read();
    merge_own(entries, entries.size());
    write(entries);
  }

  [[nodiscard]] Entries from_other_lane(const Index& distance) const {
    Entries entries = read();
    for (Entry& entry : entries) entry = from_partner(entry, distance);
    return entries;
  }

  [[nodiscard]] Entries from_other_plane(const Index& distance) const {
    const Index lanes = lang::plane_size(), units = lang::cube_size();
    const Index plane =
        (lang::plane_pos() ^ lang::as_offset(distance) / lanes) & (units / lanes - 1);
    Entries entries = read();
    lang::barrier();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      for (std::size_t word = 0; word < entries[i].width(); ++word) {
        exchange_(word, i * units + lang::unit_pos()) = entries[i].element(word);
      }
    }
    lang::barrier();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Index at = i * units + plane * lanes + lang::lane_pos();
      entries[i] = entries[i].width() == 1 ? Entry{exchange_(0, at)}
                                           : lang::vector({exchange_(0, at), exchange_(1, at)});
    }
    return entries;
  }

  static void invert_where(const lang::Value<>& condition, Entries& entries) {
    const lang::Value<> ones = -cast(condition, entries.front().dtype());
    for (Entry& entry : entries) entry = entry ^ ones;
  }

  [[nodiscard]] Entries read() const { return {held_.begin(), held_.end()}; }
  void write(const Entries& entries) {
    for (std::size_t i = 0; i < entries.size(); ++i) held_[i] = entries[i];
  }

  int group_;
  Index member_;
  lang::Tensor<> exchange_;
  std::vector<lang::Variable<>> held_;
};

void sort_in_groups(const lang::Tensor<>& values, const lang::Tensor<>& positions,
                    const lang::Tensor<>& x, const lang::Tensor<>& rows,
                    const lang::Tensor<>& blocks, int block_size, std::int64_t order,
                    int entry_size, int group, int count) {
  const EntryFormat format{Keys{order}, entry_size};
  const Row row{lang::absolute_pos() / group, rows};
  const Index length = x.shape(-1), kept = (is_given(values) ? values : positions).shape(-1);
  const auto slot = [&](int i) -> Index { return i * group + lang::unit_pos() % group; };
  const auto position_for = [&](const Index& at) -> Index {
    if (!is_given(blocks)) return at;
    const Index start = cast(row.at(blocks, at / block_size), DType::I64) * block_size;
    return lang::as_offset(select(at / block_size < kept, start + at % block_size, length));
  };

  Entries entries;
  for (int i = 0; i < count; ++i) {
    const Index position = position_for(slot(i));
    entries.push_back(format.of(row.at(x, position), position, length));
  }

  Network network{format, group, count};
  Entries found = network.sorted(entries);
  for (Entry& entry : found) entry = format.position_in(entry);
  found = network.dealt(found);

  // The values are read again, since a key keeps neither the sign of 0 nor the bits of a NaN.
  Entries elements;
  for (int i = 0; i < count; ++i) {
    const Index position = select(slot(i) < kept, cast(found[i], DType::I64), length);
    elements.emplace_back(row.at(x, lang::as_offset(position)));
  }
  for (int i = 0; i < count; ++i) {
    if (is_given(values)) row.at(values, slot(i)) = elements[i];
    if (is_given(positions)) row.at(positions, slot(i)) = cast(found[i], positions.dtype());
  }
}

/// For each entry.
std::uint64_t network_instructions(std::uint64_t group, std::uint64_t count, int entry_size) {
  const auto stages = [](std::uint64_t size) {
    const std::uint64_t levels = std::countr_zero(size);
    return levels * (levels + 1) / 2;
  };
  const std::uint64_t across = stages(group), own = stages(group * count) - across;
  return 30 + (own + 2 * across) * (entry_size * 3 / 8) + 8 * across / count;
}

}  // namespace

std::vector<Method> by_network_among(const Job& job, const Blocks& blocks,
                                     const detail::StepList& before) {
  const std::uint64_t length = blocks.size != 0 ? job.kept * blocks.size : job.length;
  const std::uint64_t padded = std::bit_ceil(length), rows = job.rows.element_count();
  const int entry_size = EntryFormat::size_for(job);
  const std::uint64_t written =
      (is_tensor(job.values) ? size_of(job.order.dtype) : 0) + (is_tensor(job.positions) ? 8 : 0);
  std::vector<Method> methods;
  for (std::uint64_t count = 1; count <= std::min<std::uint64_t>(padded, 16); count *= 2) {
    const std::uint64_t group = padded / count, units = std::max(group, before.units_up_to(64));
    if (units > before.units_up_to(512) || !before.has_shared_memory(units * count * entry_size)) {
      continue;
    }
    // A small group writes only a part of a line of the cache at a time.
    const std::uint64_t waste = count > 1 ? detail::divide_up(std::uint64_t{4}, group) : 1;
    detail::StepList steps = before;
    steps.add(detail::built_in<sort_in_groups>("sort_network"),
              detail::divide_up(rows, units / group), units,
              {job.values, job.positions, job.x, detail::ShapeArgument{job.rows}, blocks.numbers,
               blocks.size, job.order.packed(), entry_size, group, count},
              {.instructions = 50 + count * network_instructions(group, count, entry_size),
               .bytes = rows * (length * size_of(job.order.dtype) + job.kept * written * waste),
               .trips = 2,
               .spaced = count * (group < before.plane_size() ? 5 : 2)});
    methods.push_back({"network", {{"count", std::to_string(count)}}, std::move(steps)});
  }
  return methods;
}

}  // namespace cubedock::sorting
