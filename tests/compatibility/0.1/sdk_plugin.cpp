// A backend on the SDK, which overrides every virtual function. Commands run at once on the host.
// Its modules are text: a kernel's name is the byte that it writes to its first argument.
#include <cubedock/plugin.hpp>

#include <sys/mman.h>

#include <chrono>
#include <cstring>
#include <functional>

namespace {

using namespace cubedock;
using std::uint64_t;

struct Memory final : sdk::Memory {
  Memory(void* foreign, uint64_t size, int protection)
      : owned(foreign == nullptr ? size : 0),
        bytes(owned != 0 ? mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : foreign) {
    if (bytes == MAP_FAILED) throw Error(ErrorCode::OutOfMemory, "mmap failed");
  }
  ~Memory() override {
    if (owned != 0) munmap(bytes, owned);
  }
  void* host_pointer() override { return bytes; }
  uint64_t native_address() override { return reinterpret_cast<uint64_t>(bytes); }
  uint64_t native_object() override { return 0; }
  void commit(uint64_t offset, uint64_t size) override {
    mprotect(static_cast<char*>(bytes) + offset, size, PROT_READ | PROT_WRITE);
  }
  void decommit(uint64_t offset, uint64_t size) override {
    mprotect(static_cast<char*>(bytes) + offset, size, PROT_NONE);
  }

  uint64_t owned;
  void* bytes;
};

template <class T>
T* at(sdk::Address address) {
  return reinterpret_cast<T*>(address.memory->native_address() + address.offset);
}

struct Fence final : sdk::Fence {
  bool reached() override { return true; }
  void wait() override {}
};

struct Timestamp final : sdk::Timestamp {
  double seconds_since(sdk::Timestamp& start) override {
    return std::chrono::duration<double>(time - static_cast<Timestamp&>(start).time).count();
  }
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

struct Graph final : sdk::Graph {
  std::vector<std::function<void()>> commands;
};

void run_transform(const sdk::Transform& t) {
  const uint64_t size = size_of(t.destination.dtype);
  for (uint64_t index = 0; index < t.element_count(); ++index) {
    uint64_t rest = index, to = 0, from = 0;
    for (uint64_t axis = t.rank; axis-- > 0; rest /= t.shape[axis]) {
      to += rest % t.shape[axis] * t.destination.strides[axis];
      from += rest % t.shape[axis] * t.source.strides[axis];
    }
    const void* source = &t.fill_bits;
    if (!t.is_fill()) source = at<char>(t.source.address) + from * size;
    std::memcpy(at<char>(t.destination.address) + to * size, source, size);
  }
}

struct Stream final : sdk::Stream {
  void submit(const std::function<void()>& command) const {
    recording ? recording->commands.push_back(command) : command();
  }
  void copy(sdk::Address to, sdk::Address from, uint64_t size) override {
    submit([=] { std::memcpy(at<char>(to), at<char>(from), size); });
  }
  void transform(const sdk::Transform& t) override {
    if (!t.is_fill() && t.source.dtype != t.destination.dtype) sdk::refuse("it converts nothing");
    submit([=] { run_transform(t); });
  }
  std::unique_ptr<sdk::Fence> create_fence() override { return std::make_unique<Fence>(); }
  void wait(sdk::Fence&) override {}
  std::unique_ptr<sdk::Timestamp> create_timestamp() override {
    return std::make_unique<Timestamp>();
  }
  std::unique_ptr<sdk::Graph> finish_recording() override { return std::move(recording); }
  void replay(sdk::Graph& graph) override {
    for (const auto& command : static_cast<Graph&>(graph).commands) command();
  }
  void* native_handle() override { return native; }

  std::unique_ptr<Graph> recording;
  void* native = this;
};

struct Plan final : sdk::MatmulPlan {
  explicit Plan(const sdk::MatmulProblem& problem) : p(problem.transposed()) {}

  void run(sdk::Stream& stream, const sdk::MatmulArguments& arguments) const override {
    static_cast<Stream&>(stream).submit([p = p, x = arguments.transposed()] {
      const auto element = [](sdk::Address address, sdk::Matrix matrix, uint64_t i, uint64_t j) {
        return at<float>(address) + i * matrix.row_stride + j * matrix.column_stride;
      };
      for (uint64_t index = 0; index < p.m * p.n; ++index) {
        const uint64_t i = index / p.n, j = index % p.n;
        double sum = 0;
        for (uint64_t k = 0; k < p.k; ++k) {
          sum += *element(x.a, p.a, i, k) * *element(x.b, p.b, k, j);
        }
        const double c = p.c.present() ? x.beta * *element(x.c, p.c, i, j) : 0;
        *element(x.d, p.d, i, j) = element_cast<float>(x.alpha * sum + c);
      }
    });
  }

  sdk::MatmulProblem p;
};

struct MatmulKernel final : sdk::MatmulKernel {
  MatmulKernelInfo info() const override {
    return {.name = "loops",
            .description = "three loops",
            .dtypes = {DType::F32},
            .params = {{"partition_buffering", "single or double"}}};
  }
  std::vector<sdk::MatmulVariant> variants(const sdk::MatmulProblem& p,
                                           const Parameters& fixed) const override {
    if (p.batch != 1 || p.input != p.output || p.bias.present() ||
        p.activation != Activation::None || p.precision != Precision::Full) {
      sdk::refuse("it takes one plain product");
    }
    std::vector<sdk::MatmulVariant> all;
    for (const PartitionBuffering buffering :
         sdk::fixed_or(sdk::find_partition_buffering(fixed), {PartitionBuffering::Single})) {
      all.push_back({.params = {{"partition_buffering", std::string{to_string(buffering)}}},
                     .estimated_seconds = 1,
                     .scratch_size = 0});
    }
    return all;
  }
  std::unique_ptr<sdk::MatmulPlan> create_plan(const sdk::MatmulProblem& problem,
                                               const Parameters&) override {
    return std::make_unique<Plan>(problem);
  }
};

struct Kernel final : sdk::Kernel {
  explicit Kernel(char written) : byte(written) {}
  void launch(sdk::Stream& stream, const sdk::Launch& launch) override {
    if (launch.argument_count() != 1) sdk::refuse("it takes one argument");
    const sdk::Argument buffer = launch.argument(0);
    if (!buffer.is_buffer() || !buffer.writes) sdk::refuse("it writes a buffer");
    const uint64_t size = std::min<uint64_t>(buffer.size, launch.cube_count.x * launch.cube_size.x);
    static_cast<Stream&>(stream).submit(
        [=, byte = byte] { std::memset(at<char>(buffer.address), byte, size); });
  }
  char byte;
};

struct Module final : sdk::Module {
  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    return std::make_unique<Kernel>(name.at(0));
  }
};

struct Loader final : sdk::ModuleLoader {
  std::vector<sdk::CodeFormat> formats() const override {
    return {{.name = "prose", .is_source = true}, {.name = "verse"}};
  }
  sdk::Binary compile(const sdk::Code& source) override {
    return {.format = "verse", .content = std::string{source.content}};
  }
  std::unique_ptr<sdk::Module> load(const sdk::Code&) override {
    return std::make_unique<Module>();
  }
};

struct Device final : sdk::Device {
  sdk::Extensions extensions() const override {
    return {.transform = true,
            .timing = true,
            .graphs = true,
            .granule_size = 1 << 16,
            .max_range_size = 1 << 26,
            .native = {.api = "host"}};
  }
  std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind, uint64_t size) override {
    return std::make_unique<Memory>(nullptr, size, PROT_READ | PROT_WRITE);
  }
  std::unique_ptr<sdk::Memory> reserve(uint64_t size) override {
    return std::make_unique<Memory>(nullptr, size, PROT_NONE);
  }
  std::unique_ptr<sdk::Memory> wrap_memory(uint64_t address, uint64_t, uint64_t size) override {
    return std::make_unique<Memory>(reinterpret_cast<void*>(address), size, 0);
  }
  std::unique_ptr<sdk::Stream> create_stream() override { return std::make_unique<Stream>(); }
  std::unique_ptr<sdk::Stream> create_recorder() override {
    auto stream = std::make_unique<Stream>();
    stream->recording = std::make_unique<Graph>();
    return stream;
  }
  std::unique_ptr<sdk::Stream> wrap_stream(void* native) override {
    auto stream = std::make_unique<Stream>();
    stream->native = native;
    return stream;
  }
  sdk::MatmulKernels create_matmul_kernels() override { return {std::make_shared<MatmulKernel>()}; }
  std::shared_ptr<sdk::ModuleLoader> create_module_loader() override {
    return std::make_shared<Loader>();
  }
};

struct Backend final : sdk::Backend {
  Backend(sdk::Host host, const Parameters& options) {
    sdk::check_option_names(options, {"count", "greet", "mood"});
    count = sdk::find_integer(options, "count", 1, 4).value_or(1);
    const bool is_glad = sdk::find_word(options, "mood", {"sad", "glad"}).value_or(0) == 1;
    if (sdk::find_flag(options, "greet").value_or(false)) {
      host.log(LogLevel::Warning, is_glad ? "hello!" : "hello.");
    }
  }
  std::vector<DeviceInfo> devices() override {
    return {count, {.name = "a kept device", .kind = DeviceKind::Software}};
  }
  std::unique_ptr<sdk::Device> open(uint64_t) override { return std::make_unique<Device>(); }

  uint64_t count;
};

}  // namespace

CUBEDOCK_PLUGIN(Backend, .name = "kept_sdk", .version = "0.1", .priority = 1)
