// Drawn graphs, with the order and the shared memory that ggml's scheduler gives them.
#include "loading.hpp"
#include "tiny_model.hpp"

#include <catch2/catch_test_macros.hpp>
#include <ggml-cpp.h>

#include <random>

namespace cubedock::test {
namespace {

/// A seed gives the same graph on any device. All its values are [rows, columns].
class DrawnGraph {
 public:
  DrawnGraph(unsigned seed, ggml_backend_dev_t device) : random_(seed) {
    for (ggml_backend_dev_t own : {device, ggml_backend_dev_by_name("CPU")})
      backends_.emplace_back(ggml_backend_dev_init(own, nullptr));
    make_leaves();
    for (int count = 0; count < 14; ++count) {
      values_.push_back(draw_node());
      if (below(6) == 0 || count == 13) mark_as_output(values_.back());
      if (below(2) == 0) ggml_build_forward_expand(graph_, values_.back());
    }
    std::array handles{backends_[0].get(), backends_[1].get()};
    scheduler_.reset(ggml_backend_sched_new(handles.data(), nullptr, 2, 256, false, false));
    REQUIRE(ggml_backend_sched_alloc_graph(scheduler_.get(), graph_));
  }

  /// With new inputs each time. It gives the outputs.
  std::vector<std::vector<float>> run() {
    for (ggml_tensor* input : {values_[0], values_[1]}) fill(input, 1);
    if (ggml_backend_sched_graph_compute(scheduler_.get(), graph_) != GGML_STATUS_SUCCESS)
      FAIL(take_log());
    std::vector<std::vector<float>> results;
    for (const ggml_tensor* output : outputs_) {
      std::vector<float>& values = results.emplace_back(ggml_nelements(output));
      ggml_backend_tensor_get(output, values.data(), 0, ggml_nbytes(output));
    }
    return results;
  }

 private:
  static constexpr std::int64_t columns = 64;

  std::size_t below(std::size_t count) { return random_() % count; }

  void fill(ggml_tensor* tensor, float deviation) {
    const std::vector<char> bytes =
        random_bytes(tensor->type, ggml_nelements(tensor), columns, random_(), 0, deviation);
    ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
  }

  void make_leaves() {
    for (int count = 0; count < 2; ++count)
      values_.push_back(ggml_new_tensor_2d(leaves_.get(), GGML_TYPE_F32, columns, rows_));
    for (const ggml_type type : {GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_F32, GGML_TYPE_Q8_0})
      weights_.push_back(ggml_new_tensor_2d(leaves_.get(), type, columns, columns));
    row_ = ggml_new_tensor_1d(leaves_.get(), GGML_TYPE_F32, columns);
    positions_ = ggml_new_tensor_1d(leaves_.get(), GGML_TYPE_I32, rows_);
    buffer_.reset(ggml_backend_alloc_ctx_tensors(leaves_.get(), backends_[0].get()));
    for (ggml_tensor* weights : weights_) fill(weights, 0.125F);
    fill(row_, 1);
    const std::vector<int> positions(rows_, 7);
    ggml_backend_tensor_set(positions_, positions.data(), 0, ggml_nbytes(positions_));
  }

  /// Mostly a recent one, so that chains form.
  ggml_tensor* draw_value() {
    const std::size_t reach = std::min<std::size_t>(below(3) == 0 ? 8 : 2, values_.size());
    return values_[values_.size() - 1 - below(reach)];
  }

  ggml_tensor* draw_node() {
    ggml_context* const c = nodes_.get();
    ggml_tensor *const a = draw_value(), *const b = draw_value();
    const auto product = [&] { return ggml_mul_mat(c, weights_[below(weights_.size())], a); };
    const auto as_rows = [&](ggml_tensor* x) { return ggml_reshape_2d(c, x, columns, rows_); };
    switch (below(13)) {
      case 0: return ggml_add(c, a, b);
      case 1: return ggml_add(c, a, row_);
      case 2: return ggml_mul(c, ggml_rms_norm(c, a, 0.1F), row_);
      case 3: return ggml_tanh(c, a);
      case 4: return ggml_swiglu_split(c, a, ggml_tanh(c, b));
      case 5: return ggml_sub(c, a, ggml_mean(c, b));
      case 6: return ggml_scale_inplace(c, a, -1);
      case 7: return as_rows(ggml_rope(c, ggml_reshape_3d(c, a, 32, 2, rows_), positions_, 32, 2));
      case 8: return as_rows(ggml_cont(c, ggml_transpose(c, a)));
      case 9: return ggml_add(c, product(), b);
      case 10: {
        ggml_tensor* const gate = product();
        return ggml_geglu_erf_split(c, gate, product());
      }
      default: return product();
    }
  }

  void mark_as_output(ggml_tensor* value) {
    ggml_set_output(value->view_src != nullptr ? value->view_src : value);
    ggml_build_forward_expand(graph_, outputs_.emplace_back(value));
  }

  std::mt19937 random_;
  std::int64_t rows_ = std::array{1, 3, 16}[below(3)];
  std::vector<ggml_backend_ptr> backends_;
  ggml_context_ptr leaves_{ggml_init({1 << 16, nullptr, true})};
  ggml_context_ptr nodes_{ggml_init({1 << 18, nullptr, true})};
  ggml_cgraph* graph_ = ggml_new_graph_custom(nodes_.get(), 128, false);
  ggml_backend_buffer_ptr buffer_;
  ggml_backend_sched_ptr scheduler_;
  std::vector<ggml_tensor*> values_, weights_, outputs_;
  ggml_tensor *row_ = nullptr, *positions_ = nullptr;
};

TEST_CASE("drawn graphs give what they give on ggml's CPU backend", "[graphs]") {
  ggml_backend_dev_t device = loaded_device();
  const bool compiles_quickly =
      std::string_view{ggml_backend_dev_description(device)}.starts_with("cpu");
  const char* given = std::getenv("CUBEDOCK_TEST_GRAPHS");
  const unsigned count = given != nullptr ? std::stoul(given) : compiles_quickly ? 200 : 12;
  for (unsigned seed = 0; seed < count; ++seed) {
    DrawnGraph own{seed, device}, reference{seed, ggml_backend_dev_by_name("CPU")};
    // Directly, while it is recorded, and replayed.
    for (int run = 0; run < 3; ++run) {
      CAPTURE(seed, run);
      const auto results = own.run(), expected = reference.run();
      for (std::size_t output = 0; output < expected.size(); ++output)
        REQUIRE(relative_error(results[output], expected[output]) < 5e-2);
    }
  }
}

}  // namespace
}  // namespace cubedock::test
