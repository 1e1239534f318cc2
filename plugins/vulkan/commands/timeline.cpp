#include "commands/timeline.hpp"

namespace cubedock::vulkan {

Timeline::Timeline(Context& context) : context_(context) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  semaphore_ =
      context.create(vkCreateSemaphore, vkDestroySemaphore,
                     {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "create a semaphore");
}

bool Timeline::reaches(std::uint64_t number, std::uint64_t nanoseconds) const {
  context_.throw_if_lost();
  VkSemaphore handle = semaphore();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &handle,
                                 .pValues = &number};
  const VkResult result = vkWaitSemaphores(context_.device(), &info, nanoseconds);
  try {
    check(result, "finish a stream's work");
  } catch (const Error& failure) {
    // The waiter may be the thread that submits all later work.
    context_.lose(failure);
  }
  context_.throw_if_lost();
  // A driver that has lost its device may end any wait at once, even for work that it has not had.
  return result == VK_SUCCESS && number <= submitted_;
}

void Timeline::wait(std::uint64_t number) const {
  // In slices, to notice a submission that fails meanwhile.
  while (!reaches(number, 200'000'000)) {
  }
}

std::uint64_t Timestamp::ticks() const {
  position_.wait();
  Context& context = position_.timeline->context();
  std::uint64_t value = 0;
  context.check_or_lose(
      vkGetQueryPoolResults(context.device(), pool_.get(), query_, 1, sizeof value, &value,
                            sizeof value, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "read a timestamp");
  return value;
}

double Timestamp::seconds_since(sdk::Timestamp& start) {
  const Adapter& adapter = position_.timeline->context().adapter();
  // The clock wraps at its valid bits, and the difference may be negative.
  const std::uint32_t unused = 64 - adapter.family.properties.timestampValidBits;
  const std::uint64_t difference = ticks() - static_cast<Timestamp&>(start).ticks();
  const std::int64_t elapsed = static_cast<std::int64_t>(difference << unused) >> unused;
  return static_cast<double>(elapsed) * adapter.limits.timestampPeriod * 1e-9;
}

}  // namespace cubedock::vulkan
