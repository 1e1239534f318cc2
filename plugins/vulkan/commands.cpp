#include "commands.hpp"

#include "memory.hpp"
#include "transform.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cubedock::vulkan {
namespace {

bool conflict(const Access& a, const Access& b) {
  return (a.writes || b.writes) && a.address < b.address + b.size && b.address < a.address + a.size;
}

}  // namespace

Commands::Commands(const Context& context, VkCommandBufferLevel level)
    : context_(context),
      level_(level),
      pool_(context.create(vkCreateCommandPool, vkDestroyCommandPool,
                           {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                            .queueFamilyIndex = context.adapter().family.index},
                           "create a command pool")) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .level = level,
                                         .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(context.device(), &info, &buffer_), "create a command buffer");
}

void Commands::begin() {
  check(vkResetCommandPool(context_.device(), pool_.get(), 0), "reset a command buffer");
  descriptors_.reset();
  bound_ = VK_NULL_HANDLE;
  count_ = 0;
  const bool primary = level_ == VK_COMMAND_BUFFER_LEVEL_PRIMARY;
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = primary
                                                   ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                                   : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                      .pInheritanceInfo = primary ? nullptr : &nothing};
  check(vkBeginCommandBuffer(buffer_, &info), "begin a command buffer");
}

void Commands::end() {
  if (level_ == VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
    emit_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  } else {
    barrier();
  }
  check(vkEndCommandBuffer(buffer_), "record commands");
}

void Commands::copy(sdk::Address destination, sdk::Address source, std::uint64_t size) {
  order(std::array{Access{device_address(destination), size, true},
                   Access{device_address(source), size, false}});
  // Some drivers count a region's bytes in 32 bits.
  constexpr std::uint64_t longest = 1 << 30;
  for (std::uint64_t done = 0; done < size; done += longest) {
    const VkBufferCopy region{source.offset + done, destination.offset + done,
                              std::min(longest, size - done)};
    vkCmdCopyBuffer(buffer_, memory_of(source).buffer(), memory_of(destination).buffer(), 1,
                    &region);
  }
}

void Commands::dispatch(const Dispatch& dispatch) {
  const auto [pipeline, layout] = dispatch.pipeline;
  if (!dispatch.bindings.empty()) {
    VkDescriptorSet set = descriptors_.write(dispatch.set_layout, dispatch.bindings);
    vkCmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0,
                            nullptr);
  }
  order(dispatch.accesses);
  if (std::exchange(bound_, pipeline) != pipeline) {
    vkCmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  }
  if (!dispatch.arguments.empty()) {
    vkCmdPushConstants(buffer_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                       static_cast<std::uint32_t>(dispatch.arguments.size()),
                       dispatch.arguments.data());
  }
  vkCmdDispatch(buffer_, dispatch.cubes.x, dispatch.cubes.y, dispatch.cubes.z);
}

void Commands::execute(std::shared_ptr<const Commands> secondary) {
  barrier();
  vkCmdExecuteCommands(buffer_, 1, &secondary->buffer_);
  bound_ = VK_NULL_HANDLE;
  ++count_;
  keep(std::move(secondary));
}

void Commands::write_timestamp(std::shared_ptr<VkQueryPool_T> pool, std::uint32_t query) {
  barrier();
  vkCmdWriteTimestamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool.get(), query);
  ++count_;
  keep(std::move(pool));
}

void Commands::barrier() {
  if (!unordered_.empty()) emit_barrier(0, 0);
}

void Commands::order(std::span<const Access> accesses) {
  // Past this, the search would cost more than a barrier.
  constexpr std::size_t most_tracked = 256;
  const auto is_hazard = [&](const Access& earlier) {
    return std::ranges::any_of(accesses, [&](const Access& a) { return conflict(a, earlier); });
  };
  if (unordered_.size() > most_tracked || std::ranges::any_of(unordered_, is_hazard)) barrier();
  for (const Access& access : accesses) {
    if (access.size != 0) unordered_.push_back(access);
  }
  ++count_;
}

void Commands::emit_barrier(VkPipelineStageFlags also_stages, VkAccessFlags also_accesses) {
  const VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes,
                               .dstAccessMask = reads | writes | also_accesses};
  vkCmdPipelineBarrier(buffer_, stages, stages | also_stages, 0, 1, &memory, 0, nullptr, 0,
                       nullptr);
  unordered_.clear();
}

void CommandSink::copy(sdk::Address destination, sdk::Address source, std::uint64_t size) {
  if (size != 0) open().commands.copy(destination, source, size);
}

void CommandSink::transform(const sdk::Transform& transform) {
  record_transform(*this, context_.adapter(), pipelines_, transform);
}

}  // namespace cubedock::vulkan
