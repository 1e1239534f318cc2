#include "cases/commands.hpp"
#include "far_memory.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace cubedock::conform {
namespace {

using Numbers = std::vector<std::uint64_t>;

constexpr std::uint64_t guard = 256;

/// Strides and offsets count elements.
struct Arrangement {
  Numbers shape, to_strides, from_strides;
  std::uint64_t to_offset = 0, from_offset = 0;
};

std::vector<Arrangement> arrangements() {
  return {
      {{1}, {1}, {1}},
      {{100'003}, {1}, {1}, 1, 3},
      {{1000}, {3}, {2}},
      {{64, 128}, {144, 1}, {128, 1}},
      {{67, 131}, {133, 1}, {1, 70}, 1},
      {{33, 70}, {1, 33}, {70, 1}},
      {{3, 40, 50}, {2100, 52, 1}, {0, 1, 0}},
      {{70'001, 2}, {3, 1}, {1, 70'001}},
      {{2, 3, 2, 2, 3, 2, 2, 3}, {500, 160, 80, 40, 12, 6, 3, 1}, {1, 2, 6, 12, 24, 72, 144, 288}}};
}

/// The place of each element, in bytes.
Numbers places(const Numbers& shape, const Numbers& strides, std::uint64_t offset, DType dtype) {
  Numbers all{guard + offset * size_of(dtype)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::uint64_t step = strides[axis] * size_of(dtype);
    Numbers inner;
    for (const std::uint64_t outer : all) {
      for (std::uint64_t i = 0; i < shape[axis]; ++i) inner.push_back(outer + i * step);
    }
    all = std::move(inner);
  }
  return all;
}

cubedock_strided strided(cubedock_address address, DType dtype, const Numbers& strides) {
  cubedock_strided side{address, static_cast<std::uint64_t>(dtype), {}};
  std::ranges::copy(strides, side.strides);
  return side;
}

/// As the plugin gets it.
std::string describe_transform(const cubedock_transform& transform) {
  const auto side = [&](const cubedock_strided& one) {
    return fmt::format("{} strides {} offset {} bytes", to_string(static_cast<DType>(one.dtype)),
                       std::span{one.strides, transform.rank}, one.address.offset);
  };
  const bool is_fill = transform.source.address.memory == nullptr;
  return fmt::format(
      "a transform of shape {}\n  to {}\n  from {}", std::span{transform.shape, transform.rank},
      side(transform.destination),
      is_fill ? fmt::format("the bits {:#x}", transform.fill_bits) : side(transform.source));
}

enum class Operation : std::uint8_t { Copy, Fill };

/// The bytes are random, so they include NaNs with payloads.
void check(Subject& subject, Stream& stream, Operation operation, DType dtype,
           const Arrangement& given, std::uint32_t kind = on_device, bool recorded = false) {
  const auto& [shape, to_strides, from_strides, to_offset, from_offset] = given;
  const Numbers to = places(shape, to_strides, to_offset, dtype);
  const Numbers from = places(shape, from_strides, from_offset, dtype);
  Bytes expected = pattern(to.back() + guard, 1);
  const Bytes bytes = pattern(from.back() + guard, 2);
  const Memory target = stream.upload(expected, kind);
  const Memory source =
      stream.upload(bytes, shape.size() == 2 ? host_kind_for_kernels(subject) : on_device);

  cubedock_transform transform{.rank = shape.size(),
                               .destination = strided(target.at(to[0]), dtype, to_strides),
                               .source = strided(source.at(from[0]), dtype, from_strides)};
  std::ranges::copy(shape, transform.shape);
  if (operation == Operation::Fill) {
    transform.source = strided({}, dtype, {});
    std::memcpy(&transform.fill_bits, bytes.data(), size_of(dtype));
  }
  subject.note("{}\n  into {} memory", describe_transform(transform), name_of_kind(kind));
  const auto issue = [&](cubedock_stream* on) {
    subject.transforms.transform(on, subject.sized(transform));
  };
  if (recorded) {
    const auto graph = record(subject, issue);
    stream.expect(target.at(), expected, "the destination after recording alone");
    subject.graphs.replay(stream, graph);
  } else {
    issue(stream);
  }
  for (std::size_t i = 0; i < to.size(); ++i) {
    std::copy_n(&bytes[operation == Operation::Fill ? 0 : from[i]], size_of(dtype),
                &expected[to[i]]);
  }
  stream.expect(target.at(), expected, "the destination and what lies around it");
}

void check_all(Subject& subject, Operation operation) {
  Stream stream{subject};
  for (const DType dtype : plugin_dtypes) {
    for (const Arrangement& one : arrangements()) check(subject, stream, operation, dtype, one);
    check(subject, stream, operation, dtype, arrangements()[4], host_kind_for_kernels(subject));
  }
}

void check_both(Subject& subject, bool recorded) {
  Stream stream{subject};
  for (const Operation operation : {Operation::Copy, Operation::Fill}) {
    check(subject, stream, operation, DType::F32, arrangements()[4], on_device, recorded);
  }
}

/// Each piece of far memory is a row.
void check_far(Subject& subject, FarMemory& memory, Operation operation, DType dtype,
               const Spread& to) {
  Spread from = to;
  from.offset += mebibyte / 2;
  const std::uint64_t size = size_of(dtype), seed = to.count + size;
  Stream stream{subject};
  Bytes expected = pattern(to.count * to.size, seed);
  const Memory source = stream.upload(expected);
  const Memory target = stream.upload(pattern(expected.size(), seed + 1));
  memory.scatter(stream, from, source.at());
  memory.scatter(stream, to, target.at());

  const Numbers strides{to.pitch / size, 1};
  cubedock_transform transform{.rank = 2,
                               .shape = {to.count, to.size / size},
                               .destination = strided(memory.at(to.offset), dtype, strides),
                               .source = strided(memory.at(from.offset), dtype, strides)};
  if (operation == Operation::Fill) {
    transform.source = strided({}, dtype, {});
    std::memcpy(&transform.fill_bits, expected.data(), size);
    for (std::size_t i = size; i < expected.size(); ++i) expected[i] = expected[i - size];
  }
  subject.note("{}", describe_transform(transform));
  subject.transforms.transform(stream, subject.sized(transform));
  memory.gather(stream, target.at(), to);
  stream.expect(target.at(), expected, "the destination's rows");
}

void check_all_far(Subject& subject) {
  FarMemory memory{subject};
  for (const Spread& spread : {Spread{far + 8 * mebibyte, 1000}, Spread::over_4_gib(0, 1000, 2),
                               Spread::over_4_gib(0, 1000, 16)}) {
    for (const DType dtype : {DType::I8, DType::F32}) {
      for (const Operation operation : {Operation::Copy, Operation::Fill}) {
        check_far(subject, memory, operation, dtype, spread);
      }
    }
  }
}

/// Its rows and columns are swapped on both sides, so that it is no plain copy.
std::vector<Mover> transform_movers(const Subject& subject, std::uint64_t rows) {
  const auto between = [rows](const Mover::Addresses& at) {
    const Numbers strides{1, Mover::width};
    return cubedock_transform{.rank = 2,
                              .shape = {Mover::width, rows},
                              .destination = strided(at.to, DType::F32, strides),
                              .source = strided(at.from, DType::F32, strides)};
  };
  return {{fmt::format("a transform of f32 with shape [{0}, {1}] and strides [1, {0}]",
                       Mover::width, rows),
           [&subject, between](cubedock_stream* stream, const Mover::Addresses& at) {
             subject.transforms.transform(stream, subject.sized(between(at)));
           }}};
}

/// Ties of each format, values just past them, the limits of each type, and what has no size.
std::vector<double> hard_values() {
  std::vector<double> values{0,        0.5,        0.99, 1.5,        2.5,
                             127,      127.5,      128,  129,        448,
                             464,      465,        1e4,  65504,      65520,
                             1e9,      2147483647, 3e9,  1e38,       1e300,
                             1e-3,     1e-6,       3e-8, 0x1p24 + 1, 0x1p24 + 0x1p16 + 1,
                             HUGE_VAL, NAN};
  for (const int bits : {3, 7, 10, 23}) {
    const double half = std::ldexp(1, -bits - 1);
    values.insert(values.end(), {1 + half, 1 + 3 * half, 1 + half + 0x1p-22, 1 + half + 0x1p-40});
  }
  for (const double value : std::vector{values}) values.push_back(-value);
  return values;
}

Bytes encode(const std::vector<double>& values, DType dtype) {
  Bytes bytes(values.size() * size_of(dtype));
  visit_dtype(dtype, [&]<class T>(T) {
    std::ranges::transform(values, reinterpret_cast<T*>(bytes.data()), element_cast<T>);
  });
  return bytes;
}

std::vector<double> decode(const Bytes& bytes, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) {
    const auto* first = reinterpret_cast<const T*>(bytes.data());
    return std::vector<double>(first, first + bytes.size() / sizeof(T));
  });
}

void convert(Subject& subject, Stream& stream, DType from, DType to) {
  subject.note("{} to {}", to_string(from), to_string(to));
  const Bytes bytes = encode(hard_values(), from);
  const std::vector<double> values = decode(bytes, from);
  const Bytes before = pattern(values.size() * size_of(to), 1);
  const Memory source = stream.upload(bytes), target = stream.upload(before);
  const cubedock_transform transform{.rank = 1,
                                     .shape = {values.size()},
                                     .destination = strided(target.at(), to, {1}),
                                     .source = strided(source.at(), from, {1})};
  const Outcome outcome = subject.transforms.transform.attempt(stream, subject.sized(transform));
  if (outcome.status == CUBEDOCK_UNSUPPORTED) {
    stream.expect(target.at(), before, "the destination of a refused conversion");
    return;
  }
  outcome.expect(CUBEDOCK_OK);
  const std::vector<double> actual = decode(stream.read(target.at(), target.size), to);
  const std::vector<double> expected = decode(encode(values, to), to);
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i])),
            "{} became {}, not {}", values[i], actual[i], expected[i]);
  }
}

void convert_all(Subject& subject) {
  Stream stream{subject};
  for (const DType from : plugin_dtypes) {
    for (const DType to : plugin_dtypes) {
      if (from != to) convert(subject, stream, from, to);
    }
  }
}

}  // namespace

Cases transform_cases() {
  const Cases own{
      {"transform.copy", "A strided copy of any type keeps the bits, and writes nothing else.",
       [](Subject& subject) { check_all(subject, Operation::Copy); }},
      {"transform.fill", "A fill of any type sets each element, and writes nothing else.",
       [](Subject& subject) { check_all(subject, Operation::Fill); }},
      {"transform.convert",
       "Floats round to nearest even, integers and e4m3 saturate, and a float becomes an integer "
       "by truncation, with 0 for NaN.",
       convert_all},
      {"transform.far", rules::far, check_all_far},
      {"transform.graph", "A recorder takes transforms.",
       [](Subject& subject) {
         require_graphs(subject);
         check_both(subject, true);
       }},
      {"transform.struct_sizes", rules::sizes,
       [](Subject& subject) { with_other_sizes(subject, [&] { check_both(subject, false); }); }},
  };
  return with_command_cases(own, "transform", transform_movers);
}

}  // namespace cubedock::conform
