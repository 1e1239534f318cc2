#include "cuda_hip/device.hpp"

#include "cuda_hip/graph.hpp"
#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/memory.hpp"
#include "cuda_hip/stream.hpp"

#include <bit>

namespace cubedock::gpu {
namespace {

class ModuleLoader final : public sdk::ModuleLoader {
 public:
  explicit ModuleLoader(const Device& device) : device_(device) {}

  [[nodiscard]] std::vector<sdk::CodeFormat> formats() const override { return code_formats(); }

  [[nodiscard]] std::string find_compiler(const std::string& /*format*/) override {
    return find_code_compiler(device_.context());
  }

  [[nodiscard]] sdk::Binary compile(const sdk::Code& source) override {
    return compile_code(device_.context(), device_.figures(), source);
  }

  [[nodiscard]] std::unique_ptr<sdk::Module> load(const sdk::Code& binary) override {
    return load_code(device_.context(), device_.figures(), binary);
  }

 private:
  const Device& device_;
};

}  // namespace

std::unique_ptr<sdk::Memory> Device::allocate(sdk::MemoryKind kind, std::uint64_t size) {
  if (kind == sdk::MemoryKind::Host) return std::make_unique<PinnedMemory>(context_, size);
  return std::make_unique<DeviceMemory>(context_, size);
}

std::unique_ptr<sdk::Stream> Device::create_stream() { return std::make_unique<Stream>(*this); }

std::unique_ptr<sdk::Stream> Device::create_recorder() { return std::make_unique<Recorder>(*this); }

std::shared_ptr<sdk::ModuleLoader> Device::create_module_loader() {
  return std::make_shared<ModuleLoader>(*this);
}

std::unique_ptr<sdk::Memory> Device::wrap_memory(std::uint64_t address, std::uint64_t object,
                                                 std::uint64_t size) {
  if (object != 0) {
    throw Error(ErrorCode::InvalidArgument, "this API knows memory by pointer, not by object");
  }
  return std::make_unique<ForeignMemory>(context_, address, size);
}

std::unique_ptr<sdk::Stream> Device::wrap_stream(void* native) {
  // Both vendors have these two besides null.
  constexpr std::uintptr_t legacy_stream = 1, per_thread_stream = 2;
  const auto number = std::bit_cast<std::uintptr_t>(native);
  if (number == per_thread_stream) {
    throw Error(ErrorCode::Unsupported,
                "the per-thread default stream is another stream on each thread, and any thread "
                "may use a stream of cubedock's; create a stream and wrap that");
  }
  const auto stream = static_cast<StreamHandle>(native);
  if (number > legacy_stream && !context_.owns(stream)) {
    throw Error(ErrorCode::InvalidArgument, "the stream belongs to another device or context");
  }
  return std::make_unique<Stream>(*this, stream);
}

sdk::MatmulKernels Device::create_matmul_kernels() {
  return {make_tiled_kernel(*this), make_few_rows_kernel(*this), make_tiny_kernel(*this)};
}

FunctionHandle Device::function(Image image, const std::string& name) {
  const std::scoped_lock lock{mutex_};
  FunctionHandle& function = functions_[{image, name}];
  if (function != nullptr) return function;

  const auto load = [&](ModuleHandle* module) { context_.driver.load_module(module, image); };
  function =
      modules_.try_emplace(image, context_, figures_.info, load).first->second.function(name);
  return function;
}

}  // namespace cubedock::gpu
