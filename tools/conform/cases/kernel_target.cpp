// What generated code needs of a device: its prelude, its planes, and each feature that it
// declares.
#include "cases/exercise.hpp"
#include "cases/reverser.hpp"
#include "far_memory.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>
#include <cubedock/lang/maths.hpp>
#include <cubedock/lang/tile.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::conform {
namespace {

void target_table(Subject& subject) {
  const KernelTarget target = target_of(subject);
  require(subject.modules.present(), "the device lacks " CUBEDOCK_EXTENSION_MODULES);
  require(lists_format(subject, target.format), "the format {} is not listed", target.format);
  require(std::has_single_bit(target.plane_size) && target.plane_size <= 64, "plane_size is {}",
          target.plane_size);
  require(target.max_argument_size == 0 || target.max_argument_size >= 128,
          "max_argument_size is {}", target.max_argument_size);
  require(target.target != "c" || !target.prelude.empty(), "the target c has no prelude");
}

void cube_barrier(Subject& subject) {
  constexpr std::uint64_t cubes = 8, turns = 5;
  const std::uint64_t units = std::min<std::uint64_t>(subject.info.max_units_per_cube - 1, 255) + 1;
  const Numbers given = whole_numbers(cubes * units, 20);
  Numbers expected(given.size());
  for (std::uint64_t i = 0; i < given.size(); ++i) {
    expected[i] = given[i - i % units + (units - 1 - i % units + 67 * turns) % units];
  }
  const auto kernel = [units](AnyTensor output, AnyTensor input) {
    const lang::Index cube = lang::cube_pos(), unit = lang::unit_pos();
    const lang::Tensor<> staged = lang::shared(DType::I32, {units});
    lang::Variable<> held{input(cube, unit)};
    lang::for_range(turns, [&](const lang::Value<>&) {
      staged(unit) = held;
      lang::barrier();
      held = staged((unit + 67) % units);
      lang::barrier();
    });
    output(cube, unit) = held;
    lang::barrier();
    held = output(cube, units - 1 - unit);
    lang::barrier();
    output(cube, unit) = held;
  };
  Exercise{cubes, units, {DType::I32, units, given}, {DType::I32, units, expected}, kernel}.run(
      subject);
}

void planes(Subject& subject) {
  const std::uint64_t lanes = target_of(subject).plane_size;
  // The last plane lacks units.
  const std::uint64_t units = lanes + (lanes + 1) / 2;
  const Numbers given = whole_numbers(units, 16);
  Numbers expected;
  for (std::uint64_t unit = 0; unit < units; ++unit) {
    const std::uint64_t first = unit - unit % lanes, next = first + (unit + 1) % lanes;
    std::uint64_t odd = 0;
    for (std::uint64_t other = first; other < std::min(first + lanes, units); ++other) {
      odd |= static_cast<std::uint64_t>(given[other]) % 2 << (other - first);
    }
    const double moved = next < units ? given[next] : 0;
    expected.insert(expected.end(), {moved, static_cast<double>(odd & UINT32_MAX),
                                     static_cast<double>(odd >> 32), moved});
  }
  const auto kernel = [=](AnyTensor output, AnyTensor input) {
    const lang::Index unit = lang::unit_pos(), next = (lang::lane_pos() + 1) % lanes;
    const lang::Value<> own = input(unit, 0), odd = lang::plane_ballot((own & 1) == 1);
    const lang::Tensor<> staged = lang::shared(DType::I64, {units});
    staged(unit) = own;
    lang::plane_barrier();
    output.vector(4, unit, 0) =
        lang::vector({lang::plane_shuffle(own, next), odd & UINT32_MAX, (odd >> 32) & UINT32_MAX,
                      staged(lang::plane_pos() * lanes + next)});
  };
  subject.note("the columns are a shuffle, a ballot's halves, and a read past a plane's barrier");
  Exercise{1, units, {DType::I64, 1, given}, {DType::I64, 4, expected}, kernel}.run(subject);
}

void bit_counts(Subject& subject) {
  const auto reference = [](double number) -> Numbers {
    const auto word = static_cast<std::uint32_t>(number);
    return {1.0 * std::popcount(word), 1.0 * std::countl_zero(word)};
  };
  for_each_number(DType::U32, DType::I32, {0, 1, 6, 70'000, 0x1p31, UINT32_MAX}, reference,
                  [](const lang::Value<>& x) {
                    return lang::vector({lang::count_ones(x), lang::leading_zeros(x)});
                  })
      .run(subject);
}

void halves(Subject& subject) {
  const Numbers numbers{0, -1.5, 1 + 0x1p-11, 1 + 0x3p-11, 0.3F, 65'519, 65'520, 0x1p-24, 0x3p-25};
  for (const auto& [from, to] : {std::pair{DType::F32, DType::F16}, {DType::F16, DType::F32}}) {
    subject.note("from {} to {}", to_string(from), to_string(to));
    const auto reference = [](double x) { return Numbers{static_cast<double>(Float16{x})}; };
    for_each_number(from, to, numbers, reference, std::identity{}).run(subject);
  }
}

/// The square has two uses, so the language does not fuse it with the difference.
void expect_no_fusing(const Subject& subject, DType dtype, double step) {
  const auto reference = [step](double) { return Numbers{1 + 2 * step, 0}; };
  for_each_number(dtype, dtype, {1 + step}, reference, [step](const lang::Value<>& x) {
    const lang::Value<> square = x * x;
    return lang::vector({square, square - (1 + 2 * step)});
  }).run(subject);
}

void packed_dots(Subject& subject) {
  const auto reference = [](double number) {
    const auto word = static_cast<std::uint32_t>(number), other = 3 * word;
    Numbers sums(4, 1000);
    for (int shift = 0; shift < 32; shift += 8) {
      for (int signs = 0; signs < 4; ++signs) {
        const auto byte = [&](std::uint32_t of, int bit) {
          const auto value = static_cast<int>(of >> shift & 255);
          return (signs & bit) != 0 && value > 127 ? value - 256 : value;
        };
        sums[signs] += byte(word, 1) * byte(other, 2);
      }
    }
    return sums;
  };
  const auto compute = [](const lang::Value<>& x) {
    const lang::Value<> y = 3 * x, sum = lang::cast<int>(1000);
    const lang::Value<> signed_x = lang::cast<int>(x), signed_y = lang::cast<int>(y);
    return lang::vector({lang::packed_dot(x, y, sum), lang::packed_dot(signed_x, y, sum),
                         lang::packed_dot(x, signed_y, sum),
                         lang::packed_dot(signed_x, signed_y, sum)});
  };
  for_each_number(DType::U32, DType::I32, whole_numbers(32, 32), reference, compute).run(subject);
}

void quick_exp2(Subject& subject) {
  Numbers numbers = whole_numbers(64, 20, -0x1p19);
  for (double& number : numbers) number *= 0x1p-19;
  Exercise exercise = for_each_number(
      DType::F32, DType::F32, numbers, [](double x) { return Numbers{std::exp2(x)}; },
      [](const lang::Value<>& x) { return lang::exp2(x); });
  exercise.tolerance = 0x5p-23;
  exercise.run(subject);
}

void tile_product(const Subject& subject, DType dtype) {
  constexpr std::size_t side = lang::tile_size;
  const Numbers given = whole_numbers(2 * side * side, 4, -8);
  Numbers expected(side * side, 3);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t k = 0; k < side; ++k) {
      expected[i] += given[i - i % side + k] * given[(side + k) * side + i % side];
    }
  }
  const auto kernel = [](AnyTensor output, AnyTensor input) {
    lang::Tile sum{3};
    sum.add_product({input, {0, 0}}, {input, {lang::tile_size, 0}});
    sum.store(output, {0, 0});
  };
  const std::uint64_t units = target_of(subject).plane_size;
  Exercise{1, units, {dtype, side, given}, {DType::F32, side, expected}, kernel}.run(subject);
}

void most_arguments(Subject& subject) {
  // The output takes 16 bytes at most, with its extent and offset.
  const std::uint64_t limit =
      std::min<std::uint64_t>(target_of(subject).max_argument_size - 1, 4095);
  Stream stream{subject};
  const Memory output = stream.upload(Bytes(8));
  std::vector arguments{Passed::dense(DType::I64, 1, output.at())};
  std::uint64_t expected = 0;
  for (std::uint64_t size = 16; size + 4 <= limit + 1;) {
    const bool is_long = arguments.size() % 2 == 0 && size + 8 <= limit + 1;
    const auto number = std::ssize(arguments) << (is_long ? 32 : 0);
    arguments.push_back({.dtype = is_long ? DType::I64 : DType::I32, .number = number});
    expected = 3 * expected + number;
    size += is_long ? 8 : 4;
    // A launch with such a number has extents of 8 bytes.
    if (arguments.size() == 3) size += 4;
  }
  lang::Definition definition{"arguments", std::vector<lang::ParameterType>(arguments.size())};
  definition.function = [](std::span<const lang::Parameter> given) {
    lang::Index sum = 0;
    for (const lang::Parameter& one : given.subspan(1)) {
      sum = 3 * sum + lang::cast<std::int64_t>(std::get<lang::Value<>>(one));
    }
    std::get<lang::Tensor<>>(given[0])(0) = sum;
  };
  const LanguageKernel kernel{subject, {subject, definition, {1, 1, 1}, {}, arguments}};
  kernel.launch(stream, arguments);
  const auto bytes = std::as_bytes(std::span{&expected, 1});
  stream.expect(output.at(), {bytes.begin(), bytes.end()},
                fmt::format("a hash of {} scalars", arguments.size() - 1));
}

void far_index(Subject& subject) {
  FarMemory memory{subject};
  Stream stream{subject};
  const Bytes bytes = pattern(32, 1);
  const Memory rows = stream.upload(bytes);
  const Spread spread = Spread::over_4_gib(0, 16, 2);
  memory.scatter(stream, spread, rows.at());
  const std::vector<Passed> arguments{{DType::U8, {2, 16}, {spread.pitch, 1}, memory.at(0)}};
  const auto swap = [](AnyTensor x) {
    const lang::Value<> first = x.vector(16, 0, 0), second = x.vector(16, 1, 0);
    x.vector(16, 0, 0) = second;
    x.vector(16, 1, 0) = first;
  };
  const LanguageKernel kernel{subject, {subject, define("swap", swap), {1, 1, 1}, {}, arguments}};
  kernel.launch(stream, arguments);
  memory.gather(stream, rows.at(), spread);
  Bytes expected = bytes;
  std::ranges::rotate(expected, expected.begin() + 16);
  stream.expect(rows.at(), expected, fmt::format("two rows that are {} bytes apart", spread.pitch));
}

Case feature_case(const std::string& name, KernelFeature feature,
                  std::function<void(Subject&)> check) {
  return {"kernel_target." + name, "A device can do what its kernel target declares.",
          [=, check = std::move(check)](Subject& subject) {
            if (!target_of(subject).has(feature)) throw Skip{"the target does not declare it"};
            check(subject);
          }};
}

}  // namespace

Cases kernel_target_cases() {
  Cases cases = with_launch_diagnosis({
      {"kernel_target.barrier", "Past a barrier, a cube's units see what each other wrote.",
       cube_barrier},
      {"kernel_target.planes", "A plane has plane_size units, which trade values.", planes},
      {"kernel_target.atomics", "An atomic changes global or shared memory in one step.",
       [](Subject& subject) {
         for (const DType dtype : {DType::I32, DType::U32}) check_integer_atomics(subject, dtype);
       }},
      {"kernel_target.bits", "Bits are counted, and 0 has 32 leading zeros.", bit_counts},
      {"kernel_target.halves", "Conversions to f16 round to nearest even.", halves},
      {"kernel_target.no_fusing", "The compiler fuses no product with a sum.",
       [](Subject& subject) { expect_no_fusing(subject, DType::F32, 0x1p-13); }},
      {"kernel_target.arguments", "A kernel may have arguments of max_argument_size bytes.",
       most_arguments},
      {"kernel_target.far", rules::far, far_index},
      feature_case("f64", kernel_f64,
                   [](Subject& subject) { expect_no_fusing(subject, DType::F64, 0x1p-30); }),
      feature_case("i64_atomics", kernel_i64_atomics,
                   [](Subject& subject) { check_integer_atomics(subject, DType::I64); }),
      feature_case("f32_atomic_add", kernel_f32_atomic_add, check_float_atomics),
      feature_case("packed_dot", kernel_packed_dot, packed_dots),
      feature_case("quick_exp2", kernel_quick_exp2, quick_exp2),
      feature_case("f16_tiles", kernel_f16_tiles,
                   [](Subject& subject) { tile_product(subject, DType::F16); }),
      feature_case("bf16_tiles", kernel_bf16_tiles,
                   [](Subject& subject) { tile_product(subject, DType::BF16); }),
  });
  cases.insert(cases.begin(),
               {"kernel_target.table",
                "A kernel target names a listed format, and possible limits.", target_table});
  return cases;
}

}  // namespace cubedock::conform
