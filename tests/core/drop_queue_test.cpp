#include <cubedock/drop_queue.hpp>

#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace cubedock {
namespace {

/// A queue whose items and fences write what happens to them into one text.
struct Story {
  struct Fence {
    Story* story;
    int number;

    void wait() const {
      if (story->device_is_lost) throw std::runtime_error{"lost"};
      story->text += "F" + std::to_string(number) + " ";
    }
    [[nodiscard]] bool reached() const { return number <= story->fences_passed; }
  };

  explicit Story(FlushingPolicy policy = {}) : queue(policy) {}

  void push(char name, std::uint64_t size = 1) {
    queue.push({nullptr, [this, name](void*) { text += name; }}, size);
  }
  void flush() { queue.flush(create_fence); }
  std::string take() { return std::exchange(text, {}); }

  std::string text;
  int fences_made = 0;
  int fences_passed = 0;
  bool device_is_lost = false;
  std::function<Fence()> create_fence = [this] { return Fence{this, ++fences_made}; };
  PendingDropQueue<std::shared_ptr<void>, Fence> queue;
};

TEST_CASE("a flush waits for the previous fence and releases its batch", "[drop_queue]") {
  Story story;
  story.push('a');
  story.push('b');
  CHECK(story.queue.staged_count() == 2);
  story.flush();
  CHECK(story.take().empty());
  CHECK(story.queue.staged_count() == 0);
  CHECK(story.queue.staged_size() == 0);
  CHECK(story.queue.pending_count() == 2);
  story.push('c');
  story.flush();
  CHECK(story.take() == "F1 ab");
  story.flush();
  CHECK(story.take() == "F2 c");
  CHECK(story.queue.pending_count() == 0);
}

TEST_CASE("a flush is due at either limit", "[drop_queue]") {
  constexpr std::uint64_t mib = 1 << 20;
  CHECK_FALSE(FlushingPolicy{}.is_due(63, 64 * mib - 1));
  CHECK(FlushingPolicy{}.is_due(64, 0));
  CHECK(FlushingPolicy{}.is_due(1, 64 * mib));
  CHECK_FALSE(FlushingPolicy{unlimited, unlimited}.is_due(unlimited, unlimited));
  CHECK(FlushingPolicy{0, unlimited}.is_due(0, 0));
  CHECK(FlushingPolicy{unlimited, 0}.is_due(0, 0));

  Story story{{unlimited, 5000 * mib}};
  story.push('a', 4096 * mib);
  CHECK_FALSE(story.queue.should_flush());
  story.push('b', 904 * mib);
  CHECK(story.queue.should_flush());
}

TEST_CASE("a batch whose fence has passed is released without a flush", "[drop_queue]") {
  Story story;
  story.push('a');
  story.flush();
  story.push('b');
  story.queue.poll();
  CHECK(story.take().empty());
  story.fences_passed = 1;
  story.queue.poll();
  CHECK(story.take() == "a");
  story.queue.drain(story.create_fence);
  CHECK(story.take() == "F2 b");
}

TEST_CASE("a failed wait is reported and frees nothing", "[drop_queue]") {
  Story story;
  story.push('a');
  story.flush();
  story.push('b');
  story.device_is_lost = true;
  CHECK_THROWS(story.flush());
  CHECK_THROWS(story.queue.drain(story.create_fence));
  CHECK(story.take().empty());
  story.device_is_lost = false;
  story.queue.drain(story.create_fence);
  CHECK(story.take() == "F1 aF2 b");
}

}  // namespace
}  // namespace cubedock
