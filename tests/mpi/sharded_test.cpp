// Every rank runs every case. A failure that one rank alone meets must not leave a case early, so
// these use CHECK. CUBEDOCK_TEST_DEVICES, such as `cpu,vulkan`, is dealt out to the ranks in turn.
#include <cubedock/mpi.hpp>

#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace cubedock {
namespace {

using Catch::Matchers::ContainsSubstring;

Device open_device() {
  const char* variable = std::getenv("CUBEDOCK_TEST_DEVICES");
  std::istringstream list{variable != nullptr ? variable : "cpu"};
  std::vector<std::string> names;
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  const std::string name = names.at(mpi::detail::rank_in(MPI_COMM_WORLD) % names.size());
  return mpi::local_device(Runtime{}, MPI_COMM_WORLD, name);
}

Stream create_stream() {
  static const Device device = open_device();
  return device.create_stream();
}

struct Rank {
  /// Integers from -3 to 3, the same on every rank. Sums of their products are exact in any order.
  Tensor integers(DType dtype, const Shape& shape) {
    const Tensor wide = stream.allocate(DType::F32, shape);
    std::vector<float> values(wide.element_count());
    for (float& value : values) value = static_cast<float>(random() % 7) - 3;
    stream.upload_into(wide, std::as_bytes(std::span{values}));
    return converted(wide, dtype);
  }

  Tensor filled(DType dtype, const Shape& shape, double value) const {
    Tensor tensor = stream.allocate(dtype, shape);
    stream.fill(tensor, value);
    return tensor;
  }

  Tensor converted(const Tensor& tensor, DType dtype) const {
    Tensor result = stream.allocate(dtype, tensor.shape());
    stream.copy(result, tensor);
    return result;
  }

  /// This rank's part of the axis that is `back` from the end.
  Tensor shard(const Tensor& tensor, std::size_t back) const {
    if (!tensor) return tensor;
    const std::size_t axis = tensor.rank() - std::min(back, tensor.rank());
    const auto [begin, end] = mpi::shard_of(tensor.shape()[axis], world);
    return tensor.sliced(axis, begin, end);
  }

  void check_equal(const Tensor& found, const Tensor& expected, float tolerance = 0) const {
    CHECK(found.dtype() == expected.dtype());
    CHECK(found.shape() == expected.shape());
    CHECK(std::ranges::equal(
        stream.download<float>(converted(found, DType::F32)),
        stream.download<float>(converted(expected, DType::F32)),
        [&](float x, float y) { return std::abs(x - y) <= tolerance * (1 + std::abs(y)); }));
  }

  /// Both shardings give what one device gives.
  void check_product(const Tensor& a, const Tensor& b, MatmulOptions options = {},
                     float tolerance = 0) const {
    const Tensor expected = matmul(stream, a, b, options);
    check_equal(mpi::matmul_along_k(stream, world, shard(a, 1), shard(b, 2), options), expected,
                tolerance);
    if (b.rank() == 1) return;
    for (Tensor* operand : {&options.c, &options.bias, &options.scale_b}) {
      *operand = shard(*operand, 1);
    }
    check_equal(mpi::matmul_by_columns(stream, world, a, shard(b, 1), options), expected,
                tolerance);
  }

  MPI_Comm world = MPI_COMM_WORLD;
  int rank = mpi::detail::rank_in(world);
  Stream stream = create_stream();
  std::minstd_rand random{8};
};

TEST_CASE_METHOD(Rank, "every type is joined with its epilogue applied once") {
  using enum DType;
  const auto [input, output] = GENERATE(table<DType, DType>(
      {{F32, F32}, {F64, F64}, {F16, F16}, {F16, F32}, {BF16, BF16}, {E4M3, BF16}, {I8, I32}}));
  CAPTURE(to_string(input), to_string(output));
  int offered = std::ranges::any_of(stream.device().matmul_kernels(), [type = input](auto& kernel) {
    return std::ranges::count(kernel.dtypes, type) != 0;
  });
  MPI_Allreduce(MPI_IN_PLACE, &offered, 1, MPI_INT, MPI_MIN, world);
  if (offered == 0) SKIP("a rank's backend lacks " << to_string(input));

  const Tensor a = integers(input, {2, 19, 101});
  const Tensor b = integers(input, {101, 37});
  check_product(a, b);

  MatmulOptions options{
      .alpha = 2, .beta = -3, .activation = Activation::Relu, .out_dtype = output};
  options.c = integers(output, {19, 37});
  options.bias = integers(output, {37});
  if (input == E4M3) {
    options.scale_a = integers(F32, {19, 1});
    options.scale_b = integers(F32, {37});
  }
  check_product(a, b, options);
  if (input == I8) return;
  options.alpha = 0.03;
  options.activation = Activation::Gelu;
  check_product(a, b, options, size_of(output) == 2 ? 1e-2F : 1e-5F);
}

TEST_CASE_METHOD(Rank, "the shards of an axis cover it once, in order and evenly") {
  const std::uint64_t extent = GENERATE(0ULL, 1ULL, 7ULL, ~0ULL);
  std::vector<mpi::Shard> shards(mpi::detail::size_of(world));
  shards[rank] = mpi::shard_of(extent, world);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, shards.data(), sizeof shards[0], MPI_BYTE, world);
  std::uint64_t next = 0;
  for (const auto [begin, end] : shards) {
    CHECK(begin == std::exchange(next, end));
    CHECK(end - begin - extent / shards.size() <= 1);
  }
  CHECK(next == extent);
}

TEST_CASE_METHOD(Rank, "partial sums are not rounded to the output's type", "[staging]") {
  // As f16, the first two ranks' sums would be infinite, and of opposite signs.
  const double factor = rank == 0 ? 1024 : rank == 1 ? -1023 : 0;
  const Tensor d = mpi::matmul_along_k(stream, world, filled(DType::F16, {3, 4}, factor),
                                       filled(DType::F16, {4, 5}, 256));
  check_equal(d, filled(DType::F16, {3, 5}, 1024));
}

TEST_CASE_METHOD(Rank, "shards may be empty, and operands may be vectors or batches") {
  const auto [a, b] = GENERATE(table<Shape, Shape>({{{5, 1}, {1, 1}},
                                                    {{5, 0}, {0, 7}},
                                                    {{0, 5}, {5, 7}},
                                                    {{5, 7}, {7, 0}},
                                                    {{7}, {7, 5}},
                                                    {{5, 7}, {7}},
                                                    {{7}, {7}},
                                                    {{2, 1, 5, 7}, {3, 7, 11}}}));
  CAPTURE(a, b);
  check_product(integers(DType::F32, a), integers(DType::F32, b), {.activation = Activation::Relu});
}

TEST_CASE_METHOD(Rank, "a round may hold several rows, one row or a part of a row", "[staging]") {
  const std::uint64_t round_size = GENERATE(40, 13, 5);
  const Tensor whole = integers(DType::F32, {2, 4, 13});
  check_equal(mpi::detail::gather_columns(stream, world, shard(whole, 1), round_size), whole);

  const Tensor values = integers(DType::F32, {101});
  const Tensor sums = converted(values, DType::F32);
  mpi::detail::add_up(stream, world, sums, round_size);
  std::vector<float> expected = stream.download<float>(values);
  for (float& value : expected) value *= static_cast<float>(mpi::detail::size_of(world));
  CHECK(stream.download<float>(sums) == expected);
}

TEST_CASE_METHOD(Rank, "a result may be larger than a round") {
  const Tensor a = integers(DType::F32, {mpi::detail::default_round_size / 2053 + 1, 3});
  check_product(a, integers(DType::F32, {3, 2053}));
}

TEST_CASE_METHOD(Rank, "what one rank cannot do, all refuse, and the next call works") {
  const auto product = GENERATE(&mpi::matmul_by_columns, &mpi::matmul_along_k);
  const Tensor a = integers(DType::F32, {4, 6});
  const Tensor b = integers(DType::F32, {6, 5});
  const bool odd = rank == 1;

  CHECK_THROWS_WITH(product(stream, world, a, odd ? a : b, {}),
                    ContainsSubstring("on rank 1: ") && ContainsSubstring("B has 4 rows"));
  CHECK_THROWS_WITH(product(stream, world, odd ? a.sliced(0, 0, 3) : a, b, {}),
                    ContainsSubstring("rank 0 has f32 (4, 5), and rank 1 has f32 (3, 5)"));
  CHECK_THROWS_WITH(product(stream, world, a, b, {.bias = filled(DType::F16, {5}, 1)}),
                    ContainsSubstring("bias") && ContainsSubstring("f16"));
  CHECK_THROWS_WITH(product(stream, world, a, b, {.out_dtype = DType::F16}),
                    ContainsSubstring("f32, not f16"));
  const Tensor tall = a.sliced(0, 0, 1).broadcast_to({odd ? 1ULL << 40 : 1, 6});
  ErrorCode code{};
  try {
    static_cast<void>(product(stream, world, tall, b, {}));
  } catch (const Error& error) {
    code = error.code();
  }
  CHECK(code == ErrorCode::OutOfMemory);
  CHECK_THROWS_WITH(mpi::local_device(Runtime{}, world, odd ? "abacus" : "cpu"),
                    ContainsSubstring("on rank 1: ") && ContainsSubstring("abacus"));
  check_product(a, b);
}

TEST_CASE_METHOD(Rank, "counts go past 2^31", "[.large]") {
  const std::uint64_t side = 46349;
  const Tensor a = integers(DType::BF16, {side, 3});
  const Tensor b = integers(DType::BF16, {3, side});
  const Tensor d = GENERATE(true, false)
                       ? mpi::matmul_by_columns(stream, world, a, shard(b, 1))
                       : mpi::matmul_along_k(stream, world, shard(a, 1), shard(b, 2));
  for (const std::uint64_t row : {std::uint64_t{0}, side / 2, side - 50}) {
    check_equal(d.sliced(0, row, row + 50), matmul(stream, a.sliced(0, row, row + 50), b));
  }
}

}  // namespace
}  // namespace cubedock

int main(int count, char** arguments) {
  int status = 0;
  cubedock::mpi::run([&] {
    if (count == 2 && arguments[1] == std::string{"--fail-on-rank-1"}) {
      if (cubedock::mpi::detail::rank_in(MPI_COMM_WORLD) == 1)
        throw std::runtime_error("no weights");
      MPI_Barrier(MPI_COMM_WORLD);
    }
    Catch::Session session;
    session.configData().runOrder = Catch::TestRunOrder::Declared;  // The same on every rank.
    status = session.run(count, arguments);
  });
  return status;
}
