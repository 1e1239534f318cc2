#include "memory.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

std::uint64_t checked_size(const Adapter& adapter, std::uint64_t size) {
  if (size > adapter.info.max_allocation_size) {
    throw Error(ErrorCode::OutOfMemory,
                "cannot allocate " + std::to_string(size) + " bytes: the device's limit for one " +
                    "allocation is " + std::to_string(adapter.info.max_allocation_size));
  }
  // Shaders read whole aligned chunks of 16 bytes.
  return round_up(size, 16);
}

Owned<VkBuffer> create_buffer(const Context& context, std::uint64_t size,
                              VkBufferCreateFlags flags) {
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .flags = flags,
      .size = size,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  return context.create(vkCreateBuffer, vkDestroyBuffer, info, "create a buffer");
}

}  // namespace

std::uint64_t Heap::granule_size() const {
  // The whole device fits in half the allocations that it allows, and in a number that is quick
  // to make one by one.
  const Adapter& adapter = context_.adapter();
  const std::uint64_t count = std::min(adapter.limits.maxMemoryAllocationCount / 2, 16384U);
  return std::bit_ceil(std::max<std::uint64_t>(adapter.info.memory_size / count, 2 << 20));
}

std::uint32_t Heap::choose_type(sdk::MemoryKind kind, std::uint32_t allowed) const {
  const VkPhysicalDeviceMemoryProperties& memory = context_.adapter().memory;
  const bool for_host = kind == sdk::MemoryKind::Host;
  const VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkMemoryPropertyFlags required = for_host                        ? mappable
                                         : context_.adapter().is_unified ? unified_memory
                                                                         : 0;
  const VkMemoryPropertyFlags preferred = for_host ? +VK_MEMORY_PROPERTY_HOST_CACHED_BIT : local;
  // Vulkan lists the types so that the first one that has some properties is the best.
  for (const VkMemoryPropertyFlags wanted : {required | preferred, required}) {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const bool fits = (memory.memoryTypes[type].propertyFlags & wanted) == wanted;
      if (fits && (allowed >> type & 1) != 0) return type;
    }
  }
  throw Error(ErrorCode::Unsupported, "the device has no memory type for a storage buffer");
}

std::shared_ptr<VkDeviceMemory_T> Heap::allocate(std::uint32_t type, std::uint64_t size) {
  const Adapter& adapter = context_.adapter();
  const VkMemoryHeap& heap = adapter.memory.memoryHeaps[adapter.memory.memoryTypes[type].heapIndex];
  const std::string action = "allocate " + std::to_string(size) + " bytes";
  if (size > heap.size) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, action);

  struct Counted {
    explicit Counted(Heap& owner) : count(owner.allocation_count_), number(++count) {}
    ~Counted() { --count; }

    std::atomic<std::uint64_t>& count;
    std::uint64_t number;
    Owned<VkDeviceMemory> memory;
  };
  const auto counted = std::make_shared<Counted>(*this);
  if (counted->number > adapter.limits.maxMemoryAllocationCount) {
    throw Error(ErrorCode::OutOfMemory,
                "cannot " + action + ": the device's limit is " +
                    std::to_string(adapter.limits.maxMemoryAllocationCount) + " allocations");
  }
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, size, type};
  counted->memory = context_.create(vkAllocateMemory, vkFreeMemory, info, action);
  return {counted, counted->memory.get()};
}

Memory::Memory(const Context& context, Owned<VkBuffer> buffer) : buffer_(std::move(buffer)) {
  vkGetBufferMemoryRequirements(context.device(), buffer_.get(), &requirements_);
}

void Memory::find_address(const Context& context) {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = buffer()};
  address_ = vkGetBufferDeviceAddress(context.device(), &info);
}

WrappedMemory::WrappedMemory(const Context& context, VkBuffer buffer, std::uint64_t size)
    : Memory(context, {buffer, [](VkBuffer) {}}) {
  if (size > requirements_.size) {
    reject("the VkBuffer has at most " + std::to_string(requirements_.size) + " bytes, not " +
           std::to_string(size));
  }
  find_address(context);
  if (address() % 16 != 0) reject("the VkBuffer's device address is not a multiple of 16");
}

PlainMemory::PlainMemory(Heap& heap, sdk::MemoryKind kind, std::uint64_t size)
    : Memory(heap.context(),
             create_buffer(heap.context(), checked_size(heap.context().adapter(), size), 0)) {
  const Context& context = heap.context();
  const std::uint32_t type = heap.choose_type(kind, requirements_.memoryTypeBits);
  VkDeviceMemory memory = backing_.emplace_back(heap.allocate(type, requirements_.size)).get();
  check(vkBindBufferMemory(context.device(), buffer(), memory, 0), "bind memory");
  find_address(context);

  if (kind == sdk::MemoryKind::Host || context.adapter().is_unified) {
    check(vkMapMemory(context.device(), memory, 0, VK_WHOLE_SIZE, 0, &mapped_), "map memory");
  }
}

SparseMemory::SparseMemory(Heap& heap, std::uint64_t size)
    : Memory(heap.context(), create_buffer(heap.context(), size,
                                           VK_BUFFER_CREATE_SPARSE_BINDING_BIT |
                                               VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT)),
      heap_(heap),
      granule_size_(heap.granule_size()) {
  backing_.resize(size / granule_size_);
  find_address(heap.context());
  if (address() == 0) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "reserve addresses");
}

void SparseMemory::commit(std::uint64_t offset, std::uint64_t size) {
  const auto type = heap_.choose_type(sdk::MemoryKind::Device, requirements_.memoryTypeBits);
  std::vector<std::shared_ptr<VkDeviceMemory_T>> pieces(size / granule_size_);
  for (auto& piece : pieces) piece = heap_.allocate(type, granule_size_);
  bind(offset, std::move(pieces));
}

void SparseMemory::decommit(std::uint64_t offset, std::uint64_t size) {
  bind(offset, std::vector<std::shared_ptr<VkDeviceMemory_T>>(size / granule_size_));
}

void SparseMemory::bind(std::uint64_t offset,
                        std::vector<std::shared_ptr<VkDeviceMemory_T>> pieces) {
  std::vector<VkSparseMemoryBind> binds;
  for (const auto& piece : pieces) {
    binds.push_back({offset + binds.size() * granule_size_, granule_size_, piece.get()});
  }
  const VkSparseBufferMemoryBindInfo buffer_binds{
      buffer(), static_cast<std::uint32_t>(binds.size()), binds.data()};
  const VkBindSparseInfo info{.sType = VK_STRUCTURE_TYPE_BIND_SPARSE_INFO,
                              .bufferBindCount = 1,
                              .pBufferBinds = &buffer_binds};

  Context& context = heap_.context();
  const auto fence = context.create(vkCreateFence, vkDestroyFence,
                                    {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
  VkFence done = fence.get();
  Queue& queue = context.binding_queue();
  std::unique_lock lock{queue.mutex};
  context.throw_if_lost();
  const VkResult queued = vkQueueBindSparse(queue.handle, 1, &info, done);
  lock.unlock();
  context.check_or_lose(queued, "bind sparse memory");
  context.check_or_lose(vkWaitForFences(context.device(), 1, &done, VK_TRUE, UINT64_MAX),
                        "bind sparse memory");
  std::ranges::move(pieces, &backing_[offset / granule_size_]);
}

}  // namespace cubedock::vulkan
