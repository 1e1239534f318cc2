#include "commands/command_list.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr std::size_t full_count = 128;
/// Past this, the search for a hazard would cost more than a barrier.
constexpr std::size_t most_tracked = 256;

bool conflict(const Access& a, const Access& b) {
  return (a.writes || b.writes) && a.address < b.address + b.size && b.address < a.address + a.size;
}

/// Puts each kind of command into a command buffer.
class Encoder {
 public:
  Encoder(VkCommandBuffer buffer, Descriptors& descriptors)
      : buffer_(buffer), descriptors_(descriptors) {}

  void operator()(CommandList::Barrier /*barrier*/) const { barrier(0, 0); }

  void operator()(const Dispatch& dispatch) {
    const auto [pipeline, layout] = dispatch.pipeline;
    if (std::exchange(bound_, pipeline) != pipeline) {
      vkCmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    }
    if (!dispatch.bindings.empty()) {
      VkDescriptorSet set = descriptors_.write(dispatch.set_layout, dispatch.bindings);
      vkCmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0,
                              nullptr);
    }
    if (!dispatch.arguments.empty()) {
      vkCmdPushConstants(buffer_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         static_cast<std::uint32_t>(dispatch.arguments.size()),
                         dispatch.arguments.data());
    }
    const auto [x, y, z] = dispatch.cubes;
    vkCmdDispatchBase(buffer_, 0, dispatch.first_y, 0, x, y, z);
  }

  void operator()(const Copy& copy) const {
    vkCmdCopyBuffer(buffer_, copy.source, copy.destination, 1, &copy.region);
  }

  void operator()(const ClockReading& reading) const {
    vkCmdWriteTimestamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, reading.pool.get(),
                        reading.query);
  }

  void barrier(VkPipelineStageFlags also_stages, VkAccessFlags also_accesses) const {
    const VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
    const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                 .srcAccessMask = writes,
                                 .dstAccessMask = reads | writes | also_accesses};
    vkCmdPipelineBarrier(buffer_, stages, stages | also_stages, 0, 1, &memory, 0, nullptr, 0,
                         nullptr);
  }

 private:
  VkCommandBuffer buffer_;
  Descriptors& descriptors_;
  VkPipeline bound_ = VK_NULL_HANDLE;
};

}  // namespace

bool CommandList::takes(double seconds) const {
  return count_ < full_count && (seconds_ == 0 || seconds_ + seconds <= max_submission_seconds);
}

void CommandList::add(Command command, std::span<const Access> accesses, double seconds) {
  const auto is_hazard = [&](const Access& earlier) {
    return std::ranges::any_of(accesses, [&](const Access& a) { return conflict(a, earlier); });
  };
  if (std::holds_alternative<ClockReading>(command) || unordered_.size() > most_tracked ||
      std::ranges::any_of(unordered_, is_hazard)) {
    barrier();
  }
  for (const Access& access : accesses) {
    if (access.size != 0) unordered_.push_back(access);
  }
  commands_.push_back(std::move(command));
  ++count_;
  seconds_ += seconds;
}

void CommandList::append(const CommandList& other) {
  barrier();
  commands_.insert(commands_.end(), other.commands_.begin(), other.commands_.end());
  unordered_ = other.unordered_;
  count_ += other.count_;
  seconds_ += other.seconds_;
}

void CommandList::record(VkCommandBuffer buffer, Descriptors& descriptors) const {
  Encoder encoder{buffer, descriptors};
  for (const Command& command : commands_) std::visit(encoder, command);
  encoder.barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void CommandList::barrier() {
  if (unordered_.empty()) return;
  commands_.emplace_back(Barrier{});
  unordered_.clear();
}

}  // namespace cubedock::vulkan
