// The plugin beside plain Vulkan: shared buffers, kinds of memory, and a driver that fails.
#include "fixture.hpp"
#include "interposed.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <bit>

namespace cubedock::test {
namespace {

/// What a program does with the device's handles.
class Program {
 public:
  explicit Program(const NativeDevice& native)
      : physical_(static_cast<VkPhysicalDevice>(native.physical_device)),
        device_(static_cast<VkDevice>(native.device)) {
    const auto family = static_cast<std::uint32_t>(native.queue_family);
    vkGetDeviceQueue(device_, family, 0, &queue_);
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                       family};
    REQUIRE(vkCreateCommandPool(device_, &pool, nullptr, &pool_) == VK_SUCCESS);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    vkDestroyCommandPool(device_, pool_, nullptr);
    vkDestroyBuffer(device_, buffer, nullptr);
    vkFreeMemory(device_, memory_, nullptr);
  }

  /// Makes `buffer`, and maps it.
  float* create_buffer(std::uint64_t size) {
    const VkBufferCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    REQUIRE(vkCreateBuffer(device_, &info, nullptr, &buffer) == VK_SUCCESS);
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device_, buffer, &needs);
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                          needs.size, coherent_type(needs.memoryTypeBits)};
    REQUIRE(vkAllocateMemory(device_, &allocation, nullptr, &memory_) == VK_SUCCESS);
    vkBindBufferMemory(device_, buffer, memory_, 0);
    void* mapped = nullptr;
    REQUIRE(vkMapMemory(device_, memory_, 0, size, 0, &mapped) == VK_SUCCESS);
    return static_cast<float*>(mapped);
  }

  /// Submits what `record` records, and waits for it.
  void run(const std::function<void(VkCommandBuffer)>& record) {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_,
                                           .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    vkAllocateCommandBuffers(device_, &info, &commands);
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    vkBeginCommandBuffer(commands, &begin);
    record(commands);
    const VkMemoryBarrier visible{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                  VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &visible, 0, nullptr, 0, nullptr);
    vkEndCommandBuffer(commands);
    const VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                              .commandBufferCount = 1,
                              .pCommandBuffers = &commands};
    REQUIRE(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE) == VK_SUCCESS);
    REQUIRE(vkQueueWaitIdle(queue_) == VK_SUCCESS);
  }

  VkBuffer buffer = VK_NULL_HANDLE;

 private:
  [[nodiscard]] std::uint32_t coherent_type(std::uint32_t allowed) const {
    VkPhysicalDeviceMemoryProperties memory{};
    vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
    while ((memory.memoryTypes[std::countr_zero(allowed)].propertyFlags &
            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) {
      allowed &= allowed - 1;
    }
    return std::countr_zero(allowed);
  }

  VkPhysicalDevice physical_;
  VkDevice device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
};

DEVICE_TEST_CASE("plain Vulkan reads and writes a tensor", "[interop]") {
  need_vulkan(device);
  Program program{native_device(device)};
  const float* mapped = program.create_buffer(16);
  const Stream stream = device.create_stream();
  CHECK_THROWS_AS(native_stream(stream), Error);

  const Tensor a = upload(stream, {1, 2, 3, 4}).reshaped({2, 2});
  const Tensor square = stream.allocate(DType::F32, {4});
  matmul_into(stream, square.reshaped({2, 2}), a, a);
  run_native(stream, {reads(square), writes(a)}, [&](void*) {
    program.run([&](VkCommandBuffer commands) {
      const NativeBuffer from = native_buffer(square), to = native_buffer(a.sliced(0, 1, 2));
      const VkBufferCopy region{from.offset, 0, from.size};
      vkCmdCopyBuffer(commands, std::bit_cast<VkBuffer>(from.object), program.buffer, 1, &region);
      vkCmdFillBuffer(commands, std::bit_cast<VkBuffer>(to.object), to.offset, to.size,
                      std::bit_cast<std::uint32_t>(5.0F));
    });
  });
  CHECK(Floats(mapped, mapped + 4) == Floats{7, 10, 15, 22});
  CHECK(stream.download<float>(matmul(stream, a, a)) == Floats{11, 12, 30, 35});
}

DEVICE_TEST_CASE("a program's VkBuffer serves as a tensor, with no copy", "[interop]") {
  need_vulkan(device);
  Program program{native_device(device)};
  float* mapped = program.create_buffer(512);
  std::ranges::copy(Floats{1, 2, 3, 4}, mapped + 3);
  const auto object = std::bit_cast<std::uint64_t>(program.buffer);
  const auto wrap = [&](std::uint64_t offset) {
    return Tensor{wrap_buffer(device, {.size = 16, .object = object, .offset = offset}),
                  {DType::F32, {2, 2}}};
  };
  CHECK_THROWS_WITH(wrap(1 << 20), ContainsSubstring("has at most"));
  CHECK_THROWS_WITH(wrap_buffer(device, {.pointer = mapped, .size = 16}),
                    ContainsSubstring("VkBuffer"));

  const Stream stream = device.create_stream();
  matmul_into(stream, wrap(256), wrap(12), wrap(12));
  const Code negate{"glsl", R"(#version 460
layout(binding = 0) buffer Values { vec4 values; };
void main() { values = -values; })"};
  launch(stream, Module{device, negate}.kernel("main"), {}, writes(wrap(256)));
  CHECK(stream.download<float>(wrap(256)) == Floats{-7, -10, -15, -22});
  device.synchronize();
  CHECK(Floats(mapped + 64, mapped + 68) == Floats{-7, -10, -15, -22});
}

DEVICE_TEST_CASE("unified memory is reached with no command", "[transfer]") {
  need_vulkan(device);
  if (device.info().kind != DeviceKind::Software) SKIP("its memory may not be unified");
  for (const bool unified : {true, false}) {
    CAPTURE(unified);
    Config config = base_config("vulkan");
    config.backends[0].options["unified_memory"] = unified ? "true" : "false";
    const Device own = Runtime{config}.device(device.id());
    CHECK(std::ranges::count(own.extensions(), "cubedock.virtual_memory") == (unified ? 0 : 1));

    const Stream stream = own.create_stream();
    const Floats values(100'000, 3);
    submission_fault.calls_left = 0;
    CHECK((stream.download<float>(upload(stream, values)) == values));
    CHECK((submission_fault.calls_left == 0) == unified);
  }
}

DEVICE_TEST_CASE("long work is cut into several submissions", "[matmul]") {
  need_vulkan(device);
  const bool is_software = device.info().kind == DeviceKind::Software;
  const std::uint64_t side = is_software ? 1000 : 16000, k = is_software ? 4000 : 8000;
  const Stream stream = device.create_stream();
  const Tensor a = stream.allocate(DType::F32, {side, k});
  const Tensor d = stream.allocate(DType::F32, {side, side});
  stream.fill(a, 1);
  stream.fill(d, 0);
  const auto add = [&](const Stream& on) { matmul_into(on, d, a, a.transposed(), {.c = d}); };
  const Graph graph = device.record(add);
  for (const bool replays : {false, true}) {
    stream.synchronize();
    submission_fault.calls_left = 0;
    replays ? stream.replay(graph) : add(stream);
    stream.synchronize();
    CHECK(submission_fault.calls_left < -1);
  }
  const Floats sums = stream.download<float>(d);
  CHECK(std::ranges::count(sums, static_cast<float>(2 * k)) == std::ssize(sums));
}

/// Two streams that wait for each other, with a graph, timers and new memory.
Floats busy_work(const Device& device) {
  const Stream first = device.create_stream(), second = device.create_stream();
  const Tensor a = upload(first, {1, 2}), b = upload(second, {0, 0});
  const Graph graph = device.record([&](const Stream& recorder) { recorder.copy(b, a); });
  const Timestamp start = first.create_timestamp();
  first.fill(a.sliced(0, 0, 1), 5);
  second.replay(graph);
  first.fill(a, 0);
  first.copy(a, b);
  static_cast<void>(first.create_timestamp().seconds_since(start));
  return second.download<float>(a);
}

DEVICE_TEST_CASE("a lost device is an error for good, wherever it strikes", "[lost]") {
  need_vulkan(device);
  const auto [fault, result] =
      GENERATE(table<Fault*, VkResult>({{&submission_fault, VK_ERROR_DEVICE_LOST},
                                        {&submission_fault, VK_ERROR_OUT_OF_DEVICE_MEMORY},
                                        {&wait_fault, VK_ERROR_DEVICE_LOST}}));
  const auto ends_in_loss = [](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      INFO(error.what());
      CHECK(error.code() == ErrorCode::DeviceLost);
      return true;
    }
    return false;
  };
  Config config = base_config("vulkan");
  config.backends[0].options["unified_memory"] = "false";
  config.log.sink = [sink = config.log.sink](LogLevel level, std::string_view message) {
    if (message.find("validation") != std::string_view::npos) sink(level, message);
  };
  for (const int call : {1, 2, 3, 5, 8}) {
    CAPTURE(result, call);
    const Device own = Runtime{config}.device(device.id());
    fault->result = result;
    fault->calls_left = call;
    const auto work = [&] {
      const Floats values = busy_work(own);
      CHECK(values == Floats{5, 2});
    };
    CHECK(ends_in_loss([&] {
      for (int round = 0; round < 8; ++round) work();
    }));
    CHECK(ends_in_loss(work));
  }
  CHECK(busy_work(device) == Floats{5, 2});
}

}  // namespace
}  // namespace cubedock::test
