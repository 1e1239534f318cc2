#include "commands/submissions.hpp"

namespace cubedock::vulkan {
namespace {

/// Enough to keep a device busy while the host wakes up. A software device runs on the host, and
/// makes the next build of a pipeline wait for all of them.
std::size_t most_in_flight(const Context& context) { return context.is_software() ? 2 : 16; }

}  // namespace

Submissions::Slot::Slot(const Context& context)
    : descriptors(context),
      pool(context.create(vkCreateCommandPool, vkDestroyCommandPool,
                          {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                           .queueFamilyIndex = context.adapter().family.index},
                          "create a command pool")) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool.get(),
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(context.device(), &info, &buffer), "create a command buffer");
}

Submissions::~Submissions() {
  try {
    if (!in_flight_.empty()) timeline_->wait(timeline_->submitted());
  } catch (const Error&) {
    // The device is lost, so nothing runs any more.
  }
}

std::optional<Position> Submissions::find_obstacle(const std::vector<Position>& waits) {
  // Not every driver can hold a submission back for one that it has yet to be given.
  for (const Position& position : waits) {
    if (position.timeline->submitted() < position.number) return position;
  }
  while (!in_flight_.empty() && timeline_->reaches(retired_ + 1)) retire(retired_ + 1);
  const std::size_t most = most_in_flight(timeline_->context());
  if (in_flight_.size() < most) return std::nullopt;
  return Position{timeline_, retired_ + (most + 3) / 4};
}

void Submissions::submit(std::shared_ptr<const CommandList> commands, std::vector<Position> waits) {
  Context& context = timeline_->context();
  if (spare_.empty()) spare_.push_back(std::make_unique<Slot>(context));
  Slot& slot = *in_flight_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();
  slot.commands = std::move(commands);
  slot.waits = std::move(waits);
  record(slot);

  std::vector<VkSemaphore> semaphores;
  std::vector<std::uint64_t> numbers;
  for (const Position& position : slot.waits) {
    semaphores.push_back(position.timeline->semaphore());
    numbers.push_back(position.number);
  }
  const auto wait_count = static_cast<std::uint32_t>(semaphores.size());
  const std::vector<VkPipelineStageFlags> stages(wait_count, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  VkSemaphore own = timeline_->semaphore();
  const std::uint64_t number = timeline_->submitted() + 1;
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = wait_count,
      .pWaitSemaphoreValues = numbers.data(),
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .waitSemaphoreCount = wait_count,
                          .pWaitSemaphores = semaphores.data(),
                          .pWaitDstStageMask = stages.data(),
                          .commandBufferCount = 1,
                          .pCommandBuffers = &slot.buffer,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &own};
  if (context.is_software()) {
    const std::scoped_lock no_build{context.building()};
  }
  const std::scoped_lock lock{queue_.mutex};
  context.throw_if_lost();
  check(vkQueueSubmit(queue_.handle, 1, &info, VK_NULL_HANDLE), "submit commands");
  timeline_->count_submission();
}

void Submissions::retire(std::uint64_t number) {
  for (; retired_ < number; ++retired_) {
    Slot& slot = *spare_.emplace_back(std::move(in_flight_.front()));
    in_flight_.pop_front();
    slot.descriptors.reset();
    slot.commands.reset();
    slot.waits.clear();
  }
}

void Submissions::record(Slot& slot) const {
  check(vkResetCommandPool(timeline_->context().device(), slot.pool.get(), 0),
        "reset a command buffer");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vkBeginCommandBuffer(slot.buffer, &info), "begin a command buffer");
  slot.commands->record(slot.buffer, slot.descriptors);
  check(vkEndCommandBuffer(slot.buffer), "record commands");
}

}  // namespace cubedock::vulkan
