// What test-backend-ops leaves out: memory, repacked weights, recordings and shared addresses.
#include "loading.hpp"
#include "tiny_model.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_all.hpp>
#include <ggml-cpp.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace cubedock::test {
namespace {

using Catch::Matchers::Approx;
using Catch::Matchers::ContainsSubstring;

/// Tensors, and a graph of them.
struct Rig {
  /// Gives each tensor memory of its own.
  void allocate() {
    buffer.reset(ggml_backend_alloc_ctx_tensors(context, backend.get()));
    REQUIRE(buffer);
  }

  ggml_status compute(ggml_tensor* result) const {
    ggml_build_forward_expand(graph, result);
    return ggml_backend_graph_compute(backend.get(), graph);
  }

  std::vector<float> values_of(ggml_tensor* result) const {
    if (compute(result) != GGML_STATUS_SUCCESS) FAIL(take_log());
    return read<float>(result);
  }

  template <class T>
  static std::vector<T> read(const ggml_tensor* tensor) {
    std::vector<T> values(ggml_nbytes(tensor) / sizeof(T));
    ggml_backend_tensor_get(tensor, values.data(), 0, ggml_nbytes(tensor));
    return values;
  }

  template <class T>
  static void write(ggml_tensor* tensor, const std::vector<T>& values) {
    ggml_backend_tensor_set(tensor, values.data(), 0, values.size() * sizeof(T));
  }

  ggml_backend_dev_t device = loaded_device();
  ggml_backend_ptr backend{ggml_backend_dev_init(device, nullptr)};
  ggml_context_ptr owner{ggml_init({1 << 20, nullptr, true})};
  ggml_context* context = owner.get();
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_backend_buffer_ptr buffer;
};

std::size_t free_memory(ggml_backend_dev_t device) {
  std::size_t free = 0, total = 0;
  ggml_backend_dev_memory(device, &free, &total);
  CHECK(total == memory_limit);
  return free;
}

TEST_CASE_METHOD(Rig, "a buffer past the limit is a failed allocation", "[backend]") {
  CHECK(ggml_backend_alloc_buffer(backend.get(), 2 * memory_limit) == nullptr);
  CHECK_THAT(take_log(), ContainsSubstring("out of memory", Catch::CaseSensitive::No));
  buffer.reset(ggml_backend_alloc_buffer(backend.get(), memory_limit / 2));
  CHECK(buffer);
}

TEST_CASE_METHOD(Rig, "a graph that lacks scratch memory fails, and can run later", "[backend]") {
  // Neither side is contiguous, so the copy passes through scratch memory.
  ggml_tensor* x = ggml_new_tensor_2d(context, GGML_TYPE_F32, 4096, 2048);
  ggml_tensor* y = ggml_new_tensor_2d(context, GGML_TYPE_F32, 2048, 4096);
  ggml_tensor* copy = ggml_cpy(context, ggml_transpose(context, x), ggml_transpose(context, y));
  allocate();
  ggml_backend_buffer_ptr rest{
      ggml_backend_alloc_buffer(backend.get(), free_memory(device) - (24 << 20))};
  REQUIRE(rest);
  CHECK(compute(copy) == GGML_STATUS_ALLOC_FAILED);
  rest.reset();
  CHECK(compute(copy) == GGML_STATUS_SUCCESS);
}

TEST_CASE_METHOD(Rig, "an operation that is declined fails a graph that has it", "[backend]") {
  ggml_tensor* x = ggml_new_tensor_2d(context, GGML_TYPE_F32, 256, 4);
  ggml_tensor* w = ggml_new_tensor_2d(context, GGML_TYPE_Q2_K, 256, 4);
  ggml_tensor* product = ggml_set_name(ggml_mul_mat(context, w, x), "unknown format");
  CHECK(ggml_backend_dev_supports_op(device, ggml_mul_mat(context, x, x)));
  CHECK(!ggml_backend_dev_supports_op(device, product));
  allocate();
  CHECK(compute(product) == GGML_STATUS_FAILED);
  CHECK_THAT(take_log(), ContainsSubstring("'unknown format' is a form of MUL_MAT"));
}

TEST_CASE_METHOD(Rig, "a recording follows weights that change, and frees them", "[backend]") {
  const std::size_t free_at_first = free_memory(device);
  ggml_tensor* x = ggml_new_tensor_1d(context, GGML_TYPE_F32, 64);
  ggml_tensor* w = ggml_new_tensor_2d(context, GGML_TYPE_Q8_0, 64, 32);
  ggml_tensor* y = ggml_neg(context, ggml_mul_mat(context, w, x));
  allocate();
  write(x, std::vector<float>(64, 127));

  const auto check = [&](const std::vector<char>& blocks) {
    std::vector<float> expected, row(64);
    for (std::size_t start = 0; start < blocks.size(); start += w->nb[1]) {
      ggml_get_type_traits(w->type)->to_float(&blocks[start], row.data(), 64);
      expected.push_back(-127 * std::reduce(row.begin(), row.end()));
    }
    for (int run = 0; run < 3; ++run) CHECK_THAT(values_of(y), Approx(expected).margin(10));
    CHECK_THAT(take_log(), ContainsSubstring("recorded 2 nodes"));
    CHECK(read<char>(w) == blocks);
  };
  std::vector<char> blocks = random_bytes(w->type, ggml_nelements(w), 64, 1);
  write(w, blocks);
  check(blocks);

  const std::vector<char> first_row = random_bytes(w->type, 64, 64, 2);
  write(w, first_row);
  std::ranges::copy(first_row, blocks.begin());
  check(blocks);

  blocks = random_bytes(w->type, ggml_nelements(w), 64, 3);
  write(w, blocks);
  check(blocks);

  buffer.reset();
  CHECK(free_memory(device) == free_at_first);
}

TEST_CASE_METHOD(Rig, "a fused result may lie where one of its sources does", "[backend]") {
  ggml_tensor* x = ggml_new_tensor_1d(context, GGML_TYPE_F32, 64);
  ggml_tensor* y = ggml_neg(context, ggml_sqr(context, x));
  allocate();
  // ggml may do so, since the second node does not read x.
  y->src[0]->data = std::exchange(y->data, static_cast<char*>(x->data) + 16);
  std::vector<float> values(64), expected;
  std::iota(values.begin(), values.end(), 0.0F);
  for (const float value : values) expected.push_back(-value * value);
  write(x, values);
  CHECK(values_of(y) == expected);
}

TEST_CASE_METHOD(Rig, "an output is stored, though a later node is fused with it", "[backend]") {
  ggml_tensor* x = ggml_new_tensor_1d(context, GGML_TYPE_F32, 2);
  ggml_tensor* square = ggml_sqr(context, x);
  ggml_set_output(square);
  ggml_tensor* y = ggml_neg(context, ggml_scale(context, square, 2));
  allocate();
  write(x, std::vector<float>{3, 4});
  CHECK(values_of(y) == std::vector<float>{-18, -32});
  CHECK(read<float>(square) == std::vector<float>{9, 16});
}

}  // namespace
}  // namespace cubedock::test
