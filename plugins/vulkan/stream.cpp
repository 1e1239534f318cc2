#include "stream.hpp"

#include "graph.hpp"

#include <utility>

namespace cubedock::vulkan {
namespace {

constexpr std::size_t full_batch = 128;
/// Each holds a command pool, so a host that runs far ahead of the device is made to wait.
constexpr std::size_t most_in_flight = 1024;
constexpr std::chrono::microseconds linger{200};
constexpr std::uint32_t queries_per_pool = 256;

}  // namespace

Stream::Stream(Context& context, Pipelines& pipelines)
    : CommandSink(context, pipelines),
      queue_(context.queue_for_new_stream()),
      timeline_(std::make_shared<Timeline>(context)),
      thread_([this] { submit_lingering_batches(); }) {}

Stream::~Stream() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
  try {
    timeline_->wait(submitted_);
  } catch (const Error&) {
    // The device is lost, so nothing runs any more.
  }
}

std::unique_ptr<sdk::Fence> Stream::create_fence() {
  const std::scoped_lock lock{mutex_};
  if (open_) submit();
  context_.throw_if_lost();
  return std::make_unique<Fence>(Position{timeline_, submitted_});
}

void Stream::wait(sdk::Fence& fence) {
  const Position& position = static_cast<Fence&>(fence).position();
  if (position.timeline == timeline_) return;
  {
    // A wait holds back a whole batch, so the earlier commands go ahead in one of their own.
    const std::scoped_lock lock{mutex_};
    if (open_ && open_->count() != 0) submit();
  }
  const Opening opening = open();
  opening.commands.keep(position.timeline);
  waits_.push_back(position);
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  if (!queries_ || queries_used_ == queries_per_pool) {
    std::shared_ptr pool = context_.create(vkCreateQueryPool, vkDestroyQueryPool,
                                           {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                            .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                            .queryCount = queries_per_pool},
                                           "create a timestamp");
    vkResetQueryPool(context_.device(), pool.get(), 0, queries_per_pool);
    queries_ = std::move(pool);
    queries_used_ = 0;
  }
  open().commands.write_timestamp(queries_, queries_used_);
  const std::scoped_lock lock{mutex_};
  const Position position{timeline_, submitted_ + (open_ ? 1 : 0)};
  return std::make_unique<Timestamp>(position, queries_, queries_used_++);
}

void Stream::replay(sdk::Graph& graph) {
  open().commands.execute(static_cast<Graph&>(graph).commands());
}

CommandSink::Opening Stream::open() {
  std::unique_lock lock{mutex_};
  context_.throw_if_lost();
  if (open_ && open_->count() >= full_batch) submit();
  if (!open_) {
    recycle_finished_batches();
    if (spare_.empty()) {
      spare_.push_back(std::make_unique<Commands>(context_, VK_COMMAND_BUFFER_LEVEL_PRIMARY));
    }
    spare_.back()->begin();
    open_ = std::move(spare_.back());
    spare_.pop_back();
    deadline_ = std::chrono::steady_clock::now() + linger;
    if (thread_is_idle_) wake_.notify_one();
  }
  return {std::move(lock), *open_};
}

void Stream::submit_lingering_batches() {
  std::unique_lock lock{mutex_};
  while (!closing_ || open_) {
    if (!open_) {
      thread_is_idle_ = true;
      wake_.wait(lock);
      thread_is_idle_ = false;
    } else if (const auto due = deadline_; std::chrono::steady_clock::now() < due) {
      wake_.wait_until(lock, due);
    } else {
      try {
        submit();
      } catch (const Error&) {
        // The context has it, and tells the next caller.
      }
    }
  }
}

void Stream::recycle_finished_batches() {
  if (in_flight_.size() >= most_in_flight) timeline_->wait(submitted_ - most_in_flight / 2);
  while (!in_flight_.empty() && timeline_->reaches(submitted_ - in_flight_.size() + 1)) {
    in_flight_.front()->release_kept();
    spare_.push_back(std::move(in_flight_.front()));
    in_flight_.pop_front();
  }
}

void Stream::submit() {
  std::vector<VkSemaphore> semaphores;
  std::vector<std::uint64_t> batches;
  for (const Position& position : std::exchange(waits_, {})) {
    semaphores.push_back(position.timeline->semaphore());
    batches.push_back(position.batch);
  }
  const auto wait_count = static_cast<std::uint32_t>(semaphores.size());
  const std::vector<VkPipelineStageFlags> stages(wait_count, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);

  Commands& commands = *in_flight_.emplace_back(std::move(open_));
  VkCommandBuffer buffer = commands.buffer();
  VkSemaphore own = timeline_->semaphore();
  ++submitted_;
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = wait_count,
      .pWaitSemaphoreValues = batches.data(),
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &submitted_};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .waitSemaphoreCount = wait_count,
                          .pWaitSemaphores = semaphores.data(),
                          .pWaitDstStageMask = stages.data(),
                          .commandBufferCount = 1,
                          .pCommandBuffers = &buffer,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &own};
  try {
    commands.end();
    const std::scoped_lock lock{queue_.mutex};
    context_.throw_if_lost();
    check(vkQueueSubmit(queue_.handle, 1, &info, VK_NULL_HANDLE), "submit commands");
  } catch (const Error& failure) {
    // Calls that had succeeded are undone, so even a lack of memory is not worth another try.
    context_.lose(failure);
  }
}

}  // namespace cubedock::vulkan
