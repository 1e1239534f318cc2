// A program that uses the public API on cpu.
#include "expect.hpp"

#include <algorithm>
#include <array>
#include <memory>

namespace {

using namespace cubedock;

const Floats one_to_six{1, 2, 3, 4, 5, 6};

void vocabulary() {
  static_assert(dtype_of<BFloat16> == DType::BF16 && size_of(DType::F64) == 8 && max_rank >= 8);
  static_assert(float{Float16{0.1}} == 0.0999755859375F && Float8E4M3{1e6}.bits == 0x7e);
  static_assert(element_cast<std::int8_t>(300.0) == 127);
  EXPECT(std::ranges::count(all_dtypes, DType::E4M3) == 1 && to_string(DType::I32) == "i32");
  EXPECT(visit_dtype(DType::F16, [](auto element) { return sizeof element; }) == 2);
  EXPECT(to_string(Activation::GeluTanh) == "gelu_tanh" && to_string(Precision::Tf32) == "tf32");
  EXPECT(to_string(PartitionBuffering::Double) == "double" && !version().empty());

  const CubeCountSelection selection{65537, CubeCount{65535, 65535, 65535}};
  EXPECT(selection.kind() == CubeCountSelection::Kind::Approx && selection.has_idle());
  EXPECT(selection.total() == 65538 &&
         LaunchOptions{selection}.cube_count == selection.cube_count());
}

void drop_queue() {
  struct Fence {
    void wait() const {}
    [[nodiscard]] bool reached() const { return true; }
  };
  const FlushingPolicy policy{.max_bytes_count = unlimited, .max_bytes_size = 8};
  PendingDropQueue<std::shared_ptr<int>, Fence> queue{policy};
  const auto item = std::make_shared<int>();
  queue.push(item, 8);
  EXPECT(queue.should_flush() && policy.is_due(queue.staged_count(), queue.staged_size()));
  queue.flush([] { return Fence{}; });
  EXPECT(queue.pending_count() == 1 && item.use_count() == 2);
  queue.poll();
  queue.drain([] { return Fence{}; });
  EXPECT(item.use_count() == 1);
}

void devices(const Runtime& runtime, const Device& device) {
  const DeviceDescription described = runtime.devices("cpu").at(0);
  EXPECT(described.id == device.id() && described.backend == device.backend());
  EXPECT(device.id() == "cpu:0" && device == runtime.device() && !runtime.devices().empty());
  const DeviceInfo& info = device.info();
  EXPECT(info.name == described.info.name && !info.driver.empty() && info.kind == DeviceKind::Cpu);
  EXPECT(info.plane_size * info.memory_size * info.multiprocessor_count * info.alignment != 0);
  EXPECT(info.max_cube_count.x != 0 && info.max_cube_size.z != 0);
  EXPECT(info.max_allocation_size == described.info.max_allocation_size &&
         info.cache_size == described.info.cache_size &&
         info.max_units_per_cube == described.info.max_units_per_cube &&
         info.max_shared_memory_size == described.info.max_shared_memory_size);
  EXPECT(std::ranges::count(device.extensions(), "cubedock.graphs") == 1);
  EXPECT(std::ranges::any_of(runtime.plugins(), [](const PluginReport& report) {
    return report.name == "cpu" && report.status == PluginStatus::Loaded && report.reason.empty() &&
           !report.path.empty() && !report.version.empty();
  }));
  EXPECT(error_of([&] { return runtime.device("cpu:99"); }).has_value());
}

void memory(const Device& device, const Stream& stream) {
  const Buffer buffer = stream.allocate(1000, Lifetime::Persistent);
  EXPECT(buffer.size() == 1000 && buffer != Buffer{});
  const Placement placement = buffer.placement();
  EXPECT(placement.offset % 16 == 0 && placement.page == Buffer{buffer}.placement().page);
  device.synchronize();
  device.trim();
  const MemoryUsage usage = device.memory_usage();
  const MemoryCounters& total = usage.total;
  EXPECT(total.allocations == 1 && total.bytes_in_use == 1000 && total.driver_calls != 0);
  EXPECT(total.bytes_reserved >= 1000 + total.bytes_padding && usage.limit == 1 << 28);
  EXPECT(total.peak_allocations >= 1 && total.peak_bytes_in_use >= 1000);
  EXPECT(total.peak_bytes_padding >= total.bytes_padding && usage.staging.allocations == 0);
  EXPECT(total.peak_bytes_reserved >= total.bytes_reserved &&
         total.largest_free_block == device.memory_usage().total.largest_free_block);
  EXPECT(std::ranges::any_of(usage.pools, [](const PoolUsage& pool) {
    return !pool.name.empty() && pool.counters.allocations == 1;
  }));
  EXPECT(error_of([&] { return stream.allocate(1 << 29); }) == ErrorCode::OutOfMemory);
}

void layouts(const Stream& stream) {
  struct ByColumns : MemoryLayoutPolicy {
    ByColumns() : MemoryLayoutPolicy(64) {}
    [[nodiscard]] Strides strides(const TensorDescriptor& tensor) const override {
      return {1, tensor.shape[0]};
    }
  };
  const TensorDescriptor odd{.dtype = DType::F16, .shape = {2, 3}};
  EXPECT(ContiguousMemoryLayoutPolicy{16}.strides(odd) == Strides{3, 1});
  EXPECT(PitchedMemoryLayoutPolicy{16}.strides(odd) == Strides{8, 1});
  const MemoryPlan plan = ByColumns{}.plan({odd, odd});
  EXPECT(plan.layouts.at(1).offset == ByColumns{}.alignment() && plan.size >= 76);
  const TensorGroup group = ByColumns{}.apply(stream, {odd, odd}, Lifetime::Transient);
  EXPECT(group.views.at(1).buffer() == group.base && group.views[1].strides() == Strides{1, 2});
}

void tensors(const Stream& stream) {
  const Tensor a{stream.allocate(32), TensorLayout{.dtype = DType::F32, .shape = {2, 3}}};
  stream.upload_into(a, std::as_bytes(std::span{one_to_six}));
  EXPECT(a && !Tensor{} && a.is_contiguous() && a.rank() == 2 && a.element_count() == 6);
  EXPECT(a.dtype() == DType::F32 && a.shape() == Shape{2, 3} && a.layout().offset == 0);
  EXPECT(stream.download<float>(a.transposed()) == stream.download<float>(a.permuted({1, 0})));
  EXPECT(stream.download<float>(a.reshaped({6}).sliced(0, 4, 6).broadcast_to({2, 2})) ==
         Floats{5, 6, 5, 6});

  std::array<float, 2> two{8, 9};
  const auto bytes = std::as_writable_bytes(std::span{two});
  stream.upload_into(a.buffer(), bytes, 4);
  stream.download_into(bytes, a.buffer(), 8);
  EXPECT(two == std::array<float, 2>{9, 4});
  stream.download_into(bytes, a.sliced(1, 1, 2));
  EXPECT(two == std::array<float, 2>{8, 5});

  const Tensor whole = stream.allocate(DType::I32, {2, 3}, Lifetime::Transient);
  stream.copy(whole, a);
  const PendingDownload pending = stream.download_async(whole.sliced(1, 0, 1));
  pending.wait();
  EXPECT(pending.ready() && pending.get<std::int32_t>() == std::vector<std::int32_t>{1, 4});
  stream.download_async(a.sliced(1, 2, 3)).get_into(bytes);
  EXPECT(two == std::array<float, 2>{9, 6});
  EXPECT(error_of([&] { return stream.download<float>(whole); }) == ErrorCode::InvalidArgument);
}

void products(const Device& device, const Stream& stream) {
  const Tensor a = stream.upload<float>(one_to_six, {2, 3}, Lifetime::Persistent);
  const Tensor b = a.transposed(), d = matmul(stream, a, b, {.alpha = 2.0});
  EXPECT(stream.download<float>(d) == Floats{28, 64, 64, 154});
  matmul_into(stream, d, a, b,
              {.beta = -0.5,
               .c = d,
               .bias = stream.upload<float>(Floats{-1, 1}, {2}),
               .activation = Activation::Relu,
               .out_dtype = DType::F32,
               .precision = Precision::Full,
               .kernel = "tiled",
               .params = {{"split_k", "1"}}});
  matmul_into(stream, d, a, b, {.c = d});
  EXPECT(stream.download<float>(d) == Floats{14, 33, 32, 78});

  const Tensor small = stream.upload<Float8E4M3>(std::array{Float8E4M3{3.0}}, {1, 1});
  const Tensor half = stream.upload<float>(Floats{0.5}, {1});
  EXPECT(stream.download<BFloat16>(matmul(stream, small, small, {.scale_a = half, .scale_b = half}))
             .at(0) == 2.25F);

  const TensorLayout out = product_layout(a.layout(), b.layout());
  for (const MatmulSelection& selection : {explain_matmul(device, out, a.layout(), b.layout()),
                                           tune_matmul(device, out, a.layout(), b.layout())}) {
    const MatmulVariant& chosen = selection.chosen;
    const auto& kernels = device.matmul_kernels();
    const auto kernel = std::ranges::find(kernels, chosen.kernel, &MatmulKernelInfo::name);
    EXPECT(kernel != kernels.end() && kernel->params.size() == chosen.params.size());
    EXPECT(!kernel->description.empty() && std::ranges::count(kernel->dtypes, DType::F32) == 1);
    EXPECT(chosen.seconds > 0 && chosen.scratch_size < 1 << 28 && !selection.reason.empty());
    EXPECT(!selection.candidates.empty() && selection.condition.k.contains(3));
  }
}

void ordering(const Device& device, const Stream& stream) {
  const Tensor x = stream.allocate(DType::F32, {1});
  const Graph graph = device.record([&](const Stream& recorder) { recorder.fill(x, 7); });
  const Timestamp start = stream.create_timestamp();
  stream.replay(graph);
  const Event event = stream.create_event();
  const Stream other = stream.device().create_stream();
  other.wait(event);
  other.synchronize();
  event.wait();
  EXPECT(event.reached() && other.download<float>(x) == Floats{7});
  EXPECT(stream.create_timestamp().seconds_since(start) >= 0);
}

void kernels(const Device& device, const Stream& stream, const char* shared_object) {
  EXPECT(std::ranges::count(device.code_formats(), "callable") == 1);
  const Kernel scale{device, "scale", [](const Cube& cube, float* y, const float* x, float by) {
                       y[cube.index] = by * x[cube.position[0]];
                     }};
  const Tensor x = stream.upload<float>(one_to_six, {6}), y = stream.allocate(DType::F32, {2});
  launch(stream, scale, {.cube_count = {2}}, writes(y), reads(x.buffer(), 4), 10.0F);
  EXPECT(scale.name() == "scale" && stream.download<float>(y) == Floats{20, 30});

  const Code code = Code::load(shared_object);
  EXPECT(code.format == "shared_object" && !code.content.empty() && !code.name.empty());
  const float addend = 0.5;
  const std::vector<KernelArgument> arguments{
      BufferAccess{.buffer = y.buffer(), .offset = 0, .writes = true},
      KernelArgument::from_bytes(std::as_bytes(std::span{&addend, 1}))};
  EXPECT(arguments[0].memory().writes && arguments[1].bytes().size() == 4);
  launch_with(stream, Module{device, code}.kernel("add"),
              LaunchOptions{.cube_count = {1, 2}, .cube_size = {3}, .shared_memory_size = 4},
              arguments);
  EXPECT(stream.download<float>(y) == Floats{23.5, 33.5});
}

void interop(const Device& device, const Stream& stream) {
  const NativeDevice native = native_device(device);
  EXPECT(native.api == "host" && native.ordinal == 0 && native.queue_family == 0);
  EXPECT(!native.device && !native.physical_device && !native.instance);
  Floats own{1, 2};
  bool released = false;
  {
    const NativeBuffer memory{.pointer = own.data(), .size = 8, .object = 0, .offset = 0};
    const Tensor x{wrap_buffer(device, memory, [&] { released = true; }), {DType::F32, {2}}};
    EXPECT(native_buffer(x).pointer == own.data() && native_buffer(x.buffer()).size == 8);
    stream.fill(x, 3);
    run_native(stream, {writes(x)}, [&](void*) { own[1] += own[0]; });
  }
  device.synchronize();
  EXPECT(released && own == Floats{3, 6});
}

}  // namespace

int main(int, char** arguments) {
  const Runtime runtime{
      Config{.backends = {{.name = "cpu"}}, .memory = {.limit = std::uint64_t{1} << 28}}};
  const Device device = runtime.device("cpu");
  const Stream stream = device.create_stream();
  vocabulary();
  drop_queue();
  devices(runtime, device);
  memory(device, stream);
  layouts(stream);
  tensors(stream);
  products(device, stream);
  ordering(device, stream);
  kernels(device, stream, arguments[1]);
  interop(device, stream);
}
