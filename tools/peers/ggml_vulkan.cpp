// ggml's Vulkan backend, accumulating in f32. B is its weights and A its activations, which it gets
// both in B's type and in f32. Its result is always f32.
#include "cli/io/elements.hpp"
#include "peers/support.hpp"

#include <fmt/format.h>
#include <ggml-backend.h>
#include <ggml-vulkan.h>
#include <ggml.h>

#include <array>
#include <cstdio>
#include <stdexcept>

namespace cubedock::tool {
namespace {

using Backend = Owned<ggml_backend_t, ggml_backend_free>;
using Context = Owned<ggml_context*, ggml_free>;

/// Room for the descriptions of tensors and of a graph, not for their data.
Context make_context(std::size_t tensors) {
  const std::size_t size =
      tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(tensors, false);
  return Context{ggml_init({.mem_size = size, .mem_buffer = nullptr, .no_alloc = true})};
}

class Arena {
 public:
  /// Returns whether the memory is new.
  bool grow(ggml_backend_t backend, std::uint64_t size) {
    if (buffer_ && size <= ggml_backend_buffer_get_size(buffer_.get())) return false;
    buffer_.reset();
    buffer_.reset(ggml_backend_alloc_buffer(backend, size));
    if (!buffer_) {
      throw Error(ErrorCode::OutOfMemory, fmt::format("ggml cannot allocate {} bytes", size));
    }
    return true;
  }

  ggml_tensor* place(ggml_tensor* tensor, std::uint64_t offset) const {
    ggml_backend_tensor_alloc(
        buffer_.get(), tensor,
        static_cast<char*>(ggml_backend_buffer_get_base(buffer_.get())) + offset);
    return tensor;
  }

  void fill(std::span<const std::byte> pattern) const {
    const Context context = make_context(2 * 64);
    const auto bytes = [&](std::uint64_t offset, std::uint64_t count) {
      return place(ggml_new_tensor_1d(context.get(), GGML_TYPE_I8, static_cast<int64_t>(count)),
                   offset);
    };
    ggml_backend_tensor_set(bytes(0, pattern.size()), pattern.data(), 0, pattern.size());
    repeat_pattern(pattern.size(), ggml_backend_buffer_get_size(buffer_.get()),
                   [&](auto offset, auto count) {
                     ggml_backend_tensor_copy(bytes(0, count), bytes(offset, count));
                   });
  }

 private:
  Owned<ggml_backend_buffer_t, ggml_backend_buffer_free> buffer_;
};

struct Session {
  Backend backend{};
  Arena inputs{}, wide_inputs{}, outputs{};
};

class Product final : public Contender {
 public:
  Product(const Session& session, const Workload& workload, bool wide)
      : session_(session), workload_(workload), wide_(wide) {}

  void record(const Batch& batch) override {
    context_ = make_context(3 * batch.size());
    graph_ = ggml_new_graph_custom(context_.get(), 3 * batch.size(), false);
    for (const OperandSet& set : batch) {
      last_d_ = multiply(set);
      ggml_build_forward_expand(graph_, last_d_);
    }
  }

  std::vector<double> time(std::size_t count) override {
    return time_each(count, [&] {
      submit();
      ggml_backend_synchronize(session_.backend.get());
    });
  }

  double time_calls(std::uint64_t calls) override {
    record(Batch(calls, workload_.sets.front()));
    const double seconds = seconds_to_run([&] { submit(); });
    ggml_backend_synchronize(session_.backend.get());
    return seconds;
  }

  void poison() override { ggml_backend_tensor_memset(last_d_, 0xff, 0, ggml_nbytes(last_d_)); }

  void read(std::span<std::byte> destination, std::uint64_t offset) override {
    ggml_backend_tensor_get(last_d_, destination.data(), offset, destination.size());
  }

  [[nodiscard]] std::optional<DType> fixed_out_dtype() const override { return DType::F32; }

 private:
  /// Each product gets tensors of its own, or ggml could reuse activations that it has converted.
  ggml_tensor* multiply(const OperandSet& set) const {
    const Problem& p = workload_.problem;
    const ggml_type type = p.dtype == DType::F16 ? GGML_TYPE_F16 : GGML_TYPE_BF16;
    const auto rows = [&](ggml_type element, std::uint64_t count) {
      return ggml_new_tensor_3d(context_.get(), element, static_cast<int64_t>(p.k),
                                static_cast<int64_t>(count), static_cast<int64_t>(p.batch));
    };
    ggml_tensor* a = last_d_;
    if (!set.a_is_output) {
      a = wide_ ? session_.wide_inputs.place(rows(GGML_TYPE_F32, p.m), 2 * set.a)
                : session_.inputs.place(rows(type, p.m), set.a);
    }
    ggml_tensor* const d =
        ggml_mul_mat(context_.get(), session_.inputs.place(rows(type, p.n), set.b), a);
    ggml_mul_mat_set_prec(d, GGML_PREC_F32);
    if (!ggml_backend_supports_op(session_.backend.get(), d)) {
      throw Error(ErrorCode::Unsupported, "ggml does not take this product");
    }
    return session_.outputs.place(d, set.d / size_of(p.out_dtype) * sizeof(float));
  }

  void submit() const {
    const ggml_status status = ggml_backend_graph_compute_async(session_.backend.get(), graph_);
    if (status != GGML_STATUS_SUCCESS) {
      throw Error(ErrorCode::Internal, ggml_status_to_string(status));
    }
  }

  const Session& session_;
  const Workload& workload_;
  bool wide_;
  Context context_;
  ggml_cgraph* graph_ = nullptr;
  ggml_tensor* last_d_ = nullptr;
};

Backend open_backend(const PeerDevice& wanted) {
  const int count = ggml_backend_vk_get_device_count();
  for (int step = 0; step < count; ++step) {
    const int index = (static_cast<int>(wanted.index) + step) % count;
    std::array<char, 256> name{};
    ggml_backend_vk_get_device_description(index, name.data(), name.size());
    if (wanted.name == name.data()) return Backend{ggml_backend_vk_init(index)};
  }
  throw Error(ErrorCode::Unavailable,
              fmt::format("ggml does not list '{}'; GGML_VK_VISIBLE_DEVICES chooses its devices",
                          wanted.name));
}

class GgmlVulkan final : public MatmulPeer {
 public:
  explicit GgmlVulkan(const PeerDevice& device) {
    ggml_log_set(
        [](ggml_log_level level, const char* text, void*) {
          if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR)
            std::fputs(text, stderr);
        },
        nullptr);
    session_.backend = open_backend(device);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("ggml-vulkan {}", ggml_version());
  }

  std::vector<std::unique_ptr<Contender>> contenders(const Workload& workload) override {
    const Problem& p = workload.problem;
    if (p.transpose_a || !p.transpose_b || (p.dtype != DType::F16 && p.dtype != DType::BF16)) {
      throw Error(ErrorCode::Unsupported, "ggml takes f16 or bf16 in the layout NT");
    }
    ggml_backend_t backend = session_.backend.get();
    session_.outputs.grow(backend, workload.outputs_size / size_of(p.out_dtype) * sizeof(float));
    const bool wide_is_new = session_.wide_inputs.grow(backend, 2 * workload.inputs_size);
    const bool is_new = session_.inputs.grow(backend, workload.inputs_size);
    if (loaded_.needs_loading(workload, is_new || wide_is_new)) {
      session_.inputs.fill(workload.pattern);
      session_.wide_inputs.fill(make_elements(
          DType::F32, workload.pattern.size() / 2,
          [&](std::size_t index) { return element_at(p.dtype, workload.pattern, index); }));
    }

    std::vector<std::unique_ptr<Contender>> contenders;
    for (const bool wide : {true, false}) {
      contenders.push_back(std::make_unique<Product>(session_, workload, wide));
    }
    return contenders;
  }

 private:
  Session session_;
  LoadedPattern loaded_;
};

}  // namespace
}  // namespace cubedock::tool

cubedock::tool::MatmulPeer* cubedock_create_matmul_peer(const cubedock::tool::PeerDevice& device) {
  return new cubedock::tool::GgmlVulkan(device);
}
