// cuBLASLt's first heuristic choice, with 32 MiB of workspace and reductions in the compute type.
#include "peers/cuda_driver.hpp"
#include "peers/peer.hpp"

#include <cublasLt.h>

#include <algorithm>
#include <limits>

namespace cubedock::tool {
namespace {

constexpr std::size_t workspace_size = std::size_t{32} << 20;
constexpr const char* empty_kernel =
    ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n";

using Handle = Owned<cublasLtHandle_t, cublasLtDestroy>;
using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;
using Event = Owned<CUevent, cuEventDestroy>;
using Graph = Owned<CUgraph, cuGraphDestroy>;
using GraphExec = Owned<CUgraphExec, cuGraphExecDestroy>;
using Module = Owned<CUmodule, cuModuleUnload>;

using tool::check;

void check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const bool refused =
      status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE;
  throw Error(refused ? ErrorCode::Unsupported : ErrorCode::Internal,
              fmt::format("{}: {}", call, cublasLtGetStatusString(status)));
}

/// Calls `function(&handle, arguments...)` in cuBLASLt, and owns the handle.
template <class Owner>
Owner describe(auto function, auto... arguments) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle, arguments...), "cuBLASLt");
  return Owner{handle};
}

template <class Value>
void set(auto setter, const auto& owner, auto attribute, Value value) {
  check(setter(owner.get(), attribute, &value, sizeof value), "cuBLASLt");
}

cudaDataType to_cuda(DType dtype) {
  constexpr std::array types{CUDA_R_32F,     CUDA_R_16F, CUDA_R_16BF, CUDA_R_64F,
                             CUDA_R_8F_E4M3, CUDA_R_8I,  CUDA_R_32I};
  return types.at(static_cast<std::size_t>(dtype));
}

DType scale_dtype(const Problem& problem) {
  if (problem.dtype == DType::F64) return DType::F64;
  return problem.out_dtype == DType::I32 ? DType::I32 : DType::F32;
}

cublasComputeType_t compute_type(const Problem& problem) {
  if (problem.dtype == DType::F64) return CUBLAS_COMPUTE_64F;
  if (problem.dtype == DType::I8) return CUBLAS_COMPUTE_32I;
  const bool tf32 = problem.dtype == DType::F32 && problem.precision == Precision::Tf32;
  return tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// A dense row-major matrix, which cuBLAS sees as its column-major transpose.
Layout dense_layout(DType dtype, std::uint64_t batch, std::uint64_t rows, std::uint64_t columns) {
  auto layout = describe<Layout>(cublasLtMatrixLayoutCreate, to_cuda(dtype), columns, rows,
                                 static_cast<std::int64_t>(columns));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
      static_cast<std::int32_t>(batch));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
      static_cast<std::int64_t>(rows * columns));
  return layout;
}

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { cuMemFree(address_); }

  /// Returns whether the memory is new.
  bool grow(std::uint64_t size) {
    if (size <= size_) return false;
    size_ = 0;
    cuMemFree(std::exchange(address_, 0));
    check(cuMemAlloc(&address_, size), "cuMemAlloc");
    size_ = size;
    return true;
  }

  [[nodiscard]] CUdeviceptr address() const { return address_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] void* at(std::uint64_t offset) const {
    return reinterpret_cast<void*>(address_ + offset);
  }

 private:
  CUdeviceptr address_ = 0;
  std::uint64_t size_ = 0;
};

/// What every product of a run shares.
struct Session {
  explicit Session(const PeerDevice& device) : context(device) { workspace.grow(workspace_size); }

  void synchronize() const { check(cuStreamSynchronize(stream.get()), "cuStreamSynchronize"); }

  CudaContext context;
  CudaStream stream = create<CudaStream>("cuStreamCreate", cuStreamCreate, CU_STREAM_DEFAULT);
  Handle handle = describe<Handle>(cublasLtCreate);
  Arena workspace, inputs, outputs;
};

/// Computes the row-major D = A·B as the column-major Dᵀ = Bᵀ·Aᵀ.
class Product final : public Contender {
 public:
  Product(const Session& session, const Workload& workload)
      : session_(session), workload_(workload) {
    const Problem& p = workload.problem;
    if (p.batch > std::numeric_limits<std::int32_t>::max()) {
      throw Error(ErrorCode::Unsupported, "cuBLASLt counts batches in 32 bits");
    }
    visit_dtype(scale_dtype(p), [this]<class T>(T) { new (&one_) T(element_cast<T>(1)); });
    operation_ =
        describe<Operation>(cublasLtMatmulDescCreate, compute_type(p), to_cuda(scale_dtype(p)));
    set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSA,
        p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_TRANSB,
        p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    a_ = dense_layout(p.dtype, p.batch, p.transpose_a ? p.k : p.m, p.transpose_a ? p.m : p.k);
    b_ = dense_layout(p.dtype, p.batch, p.transpose_b ? p.n : p.k, p.transpose_b ? p.k : p.n);
    d_ = dense_layout(p.out_dtype, p.batch, p.m, p.n);
    choose_algorithm();
    // The first call loads the kernel, which is best kept out of a capture.
    multiply(workload.sets.front());
  }

  void record(const Batch& batch) override {
    batch_ = batch;
    if (!workload_.from_graph) return;
    check(cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_RELAXED), "cuStreamBeginCapture");
    issue_batch();
    const auto graph = create<Graph>(
        "cuStreamEndCapture", [this](CUgraph* out) { return cuStreamEndCapture(stream(), out); });
    graph_ = create<GraphExec>("cuGraphInstantiate", cuGraphInstantiate, graph.get(), 0);
  }

  std::vector<double> time(std::size_t count) override {
    while (events_.size() <= count) {
      events_.push_back(create<Event>("cuEventCreate", cuEventCreate, CU_EVENT_DEFAULT));
    }
    for (std::size_t i = 0; i <= count; ++i) {
      if (i > 0 && graph_) check(cuGraphLaunch(graph_.get(), stream()), "cuGraphLaunch");
      if (i > 0 && !graph_) issue_batch();
      check(cuEventRecord(events_[i].get(), stream()), "cuEventRecord");
    }
    session_.synchronize();
    std::vector<double> seconds;
    for (std::size_t i = 0; i < count; ++i) {
      float milliseconds = 0;
      check(cuEventElapsedTime(&milliseconds, events_[i].get(), events_[i + 1].get()),
            "cuEventElapsedTime");
      seconds.push_back(milliseconds / 1e3);
    }
    return seconds;
  }

  double time_calls(std::uint64_t calls) override {
    const double seconds = seconds_to_issue(calls, [&] { multiply(workload_.sets.front()); });
    session_.synchronize();
    return seconds;
  }

  void poison() override {
    const Problem& p = workload_.problem;
    check(cuMemsetD8Async(last_d(), 0xff, p.batch * p.m * p.n * size_of(p.out_dtype), stream()),
          "cuMemsetD8Async");
  }

  void read(std::span<std::byte> destination, std::uint64_t offset) override {
    check(cuMemcpyDtoH(destination.data(), last_d() + offset, destination.size()), "cuMemcpyDtoH");
  }

 private:
  [[nodiscard]] CUstream stream() const { return session_.stream.get(); }
  [[nodiscard]] CUdeviceptr last_d() const { return session_.outputs.address(); }

  void choose_algorithm() {
    const auto preference = describe<Preference>(cublasLtMatmulPreferenceCreate);
    set(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
        std::uint64_t{workspace_size});
    set(cublasLtMatmulPreferenceSetAttribute, preference,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    int found = 0;
    check(
        cublasLtMatmulAlgoGetHeuristic(session_.handle.get(), operation_.get(), b_.get(), a_.get(),
                                       d_.get(), d_.get(), preference.get(), 1, &choice_, &found),
        "cublasLtMatmulAlgoGetHeuristic");
    if (found == 0) throw Error(ErrorCode::Unsupported, "cuBLASLt has no algorithm for it");
  }

  void issue_batch() const {
    for (const OperandSet& set : batch_) multiply(set);
  }

  void multiply(const OperandSet& set) const {
    constexpr std::uint64_t zero = 0;
    const void* const a = (set.a_is_output ? session_.outputs : session_.inputs).at(set.a);
    void* const d = session_.outputs.at(set.d);
    check(cublasLtMatmul(session_.handle.get(), operation_.get(), &one_, session_.inputs.at(set.b),
                         b_.get(), a, a_.get(), &zero, d, d_.get(), d, d_.get(), &choice_.algo,
                         session_.workspace.at(0), workspace_size, stream()),
          "cublasLtMatmul");
  }

  const Session& session_;
  const Workload& workload_;
  alignas(double) std::byte one_[sizeof(double)]{};  ///< In the scale type.
  Operation operation_;
  Layout a_, b_, d_;
  cublasLtMatmulHeuristicResult_t choice_{};
  Batch batch_;
  GraphExec graph_;
  std::vector<Event> events_;
};

class Cublas final : public MatmulPeer {
 public:
  explicit Cublas(const PeerDevice& device) : session_(device) {}

  [[nodiscard]] std::string description() const override {
    const std::size_t version = cublasLtGetVersion();
    return fmt::format("cuBLASLt {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  [[nodiscard]] bool has_device_clock() const override { return true; }

  std::optional<double> time_bare_launches(std::uint64_t calls) override {
    if (!module_) module_ = create<Module>("cuModuleLoadData", cuModuleLoadData, empty_kernel);
    CUfunction kernel = nullptr;
    check(cuModuleGetFunction(&kernel, module_.get(), "empty"), "cuModuleGetFunction");
    const double seconds = seconds_to_issue(calls, [&] {
      check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, bare_stream_.get(), nullptr, nullptr),
            "cuLaunchKernel");
    });
    check(cuStreamSynchronize(bare_stream_.get()), "cuStreamSynchronize");
    return seconds;
  }

  std::vector<std::unique_ptr<Contender>> contenders(const Workload& workload) override {
    session_.outputs.grow(workload.outputs_size);
    if (loaded_.needs_loading(workload, session_.inputs.grow(workload.inputs_size))) {
      const CUdeviceptr inputs = session_.inputs.address();
      check(cuMemcpyHtoD(inputs, workload.pattern.data(), workload.pattern.size()), "cuMemcpyHtoD");
      repeat_pattern(workload.pattern.size(), session_.inputs.size(), [&](auto offset, auto count) {
        check(cuMemcpyDtoD(inputs + offset, inputs, count), "cuMemcpyDtoD");
      });
    }
    std::vector<std::unique_ptr<Contender>> contenders;
    contenders.push_back(std::make_unique<Product>(session_, workload));
    session_.synchronize();
    return contenders;
  }

 private:
  Session session_;
  /// Like the backend's streams, it owes nothing to the default stream.
  CudaStream bare_stream_ =
      create<CudaStream>("cuStreamCreate", cuStreamCreate, CU_STREAM_NON_BLOCKING);
  Module module_;
  LoadedPattern loaded_;
};

}  // namespace
}  // namespace cubedock::tool

cubedock::tool::MatmulPeer* cubedock_create_matmul_peer(const cubedock::tool::PeerDevice& device) {
  return new cubedock::tool::Cublas(device);
}
