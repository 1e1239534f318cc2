// Eight threads on eight streams do everything at once under a tight limit, pass tensors among
// themselves, and check every result. CUBEDOCK_TEST_SECONDS sets the duration.
#include "kernels.hpp"
#include "presets.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <random>
#include <stdexcept>

namespace cubedock::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t width = 32;
constexpr std::uint64_t limit = 24 * mib;

/// A matrix of whole numbers, and what it must hold.
struct Item {
  Tensor tensor{};
  std::vector<float> expected{};
  int doublings = 0;  ///< So that the numbers stay exact.
};

struct Shared {
  Device device;
  Kernel axpy;
  Tensor rotation;  ///< Moves each column one to the right.
  std::mutex mutex{};
  Item passed_on{};
};

class Worker {
 public:
  Worker(Shared& shared, std::uint32_t seed)
      : shared_(shared), stream_(shared.device.create_stream()), random_(seed) {}

  void run_until(Clock::time_point end) {
    while (Clock::now() < end) {
      Item& item = items_.at(random_() % items_.size());
      try {
        step(item);
      } catch (const Error& refusal) {
        if (refusal.code() != ErrorCode::OutOfMemory) throw;
        ++refusals;
        items_.at(random_() % items_.size()) = {};
      }
      if (item.tensor) checks_.emplace_back(stream_.download_async(item.tensor), item.expected);
      check_all_but(2);
    }
    check_all_but(0);
  }

  std::uint64_t results = 0;
  std::uint64_t refusals = 0;

 private:
  void step(Item& item) {
    switch (item.tensor && item.doublings < 12 ? random_() % 8 : 0) {
      case 0: item = created(); break;
      case 1: item = {}; break;
      case 2: item = rotated(stream_, item); break;
      case 3: double_in_place(stream_, item); break;
      case 4: replay_twice(item); break;
      case 5: stream_ = shared_.device.create_stream(); break;
      default: {
        const std::scoped_lock lock{shared_.mutex};
        std::swap(item, shared_.passed_on);
      }
    }
  }

  Item created() {
    const std::uint64_t rows = 1 + random_() % (2U << random_() % 15);
    Item item{.expected = std::vector<float>(rows * width, static_cast<float>(random_() % 100))};
    if (random_() % 2 == 0) {
      item.tensor = filled(stream_, {rows, width}, item.expected.front());
      return item;
    }
    for (std::size_t i = 0; i < item.expected.size(); ++i)
      item.expected[i] += static_cast<float>(i % 251);
    item.tensor = stream_.upload<float>(item.expected, {rows, width});
    return item;
  }

  Item rotated(const Stream& stream, const Item& item) {
    Item result{matmul(stream, item.tensor, shared_.rotation), item.expected, item.doublings};
    for (auto row = result.expected.begin(); row != result.expected.end(); row += width) {
      std::rotate(row, row + width - 1, row + width);
    }
    return result;
  }

  void double_in_place(const Stream& stream, Item& item) {
    axpy(stream, shared_.axpy, item.tensor, item.tensor, 1);
    for (float& value : item.expected) value *= 2;
    ++item.doublings;
  }

  void replay_twice(Item& item) {
    Item result;
    const Graph graph = shared_.device.record([&](const Stream& recorder) {
      result = rotated(recorder, item);
      double_in_place(recorder, result);
    });
    item = std::move(result);
    shared_.device.create_stream().replay(graph);
    stream_.replay(graph);
  }

  void check_all_but(std::size_t latest) {
    for (; checks_.size() > latest; checks_.pop_front(), ++results) {
      if (checks_.front().first.get<float>() != checks_.front().second) {
        throw std::logic_error{fmt::format("result {} of a thread is wrong", results)};
      }
    }
  }

  Shared& shared_;
  Stream stream_;
  std::mt19937 random_;
  std::array<Item, 8> items_;
  std::deque<std::pair<PendingDownload, std::vector<float>>> checks_;
};

/// What is left once the pools and the C library have returned what they only cache.
std::uint64_t resident_size_after_trim(const Device& device) {
  device.synchronize();
  device.trim();
  malloc_trim(0);
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::ifstream{"/proc/self/statm"} >> mapped >> resident;
  return resident * static_cast<std::uint64_t>(getpagesize());
}

/// Left alone, glibc moves ever larger blocks into its arenas, where any small block that lives
/// long, such as a plan, keeps the holes of this test's vectors resident.
void return_large_blocks_to_the_system() { mallopt(M_MMAP_THRESHOLD, 128 * 1024); }

DEVICE_TEST_CASE("eight threads do everything at once under a tight limit", "[stress]") {
  const std::vector<std::string> given = environment_list("CUBEDOCK_TEST_SECONDS");
  const std::chrono::duration<double> duration{given.empty() ? 2 : std::stod(given.front())};
  return_large_blocks_to_the_system();
  Config config = base_config(device.backend());
  config.memory.limit = limit;
  const Device own = Runtime{config}.device(device.id());

  std::vector<float> rotation(width * width);
  for (std::uint64_t row = 0; row < width; ++row) rotation[row * width + (row + 1) % width] = 1;
  Shared shared{own, axpy_kernel(own), own.create_stream().upload<float>(rotation, {width, width})};

  constexpr std::uint32_t quarters = 4;
  std::vector<std::uint64_t> resident;
  std::uint64_t all_refusals = 0;
  for (std::uint32_t quarter = 0; quarter < quarters; ++quarter) {
    const auto end =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(duration / quarters);
    std::vector<std::future<std::pair<std::uint64_t, std::uint64_t>>> threads(8);
    for (std::uint32_t index = 0; index < threads.size(); ++index) {
      threads[index] = std::async(std::launch::async, [&, index] {
        Worker worker{shared, quarter * 8 + index};
        worker.run_until(end);
        return std::pair{worker.results, worker.refusals};
      });
    }
    std::uint64_t results = 0;
    std::uint64_t refusals = 0;
    for (auto& thread : threads) {
      const auto counts = thread.get();
      results += counts.first;
      refusals += counts.second;
    }
    CHECK(results > 0);
    all_refusals += refusals;
    resident.push_back(resident_size_after_trim(own));
    fmt::print("{} results, {} refusals; {} MiB resident, a peak of {} MiB pinned\n", results,
               refusals, resident.back() / mib,
               own.memory_usage().staging.peak_bytes_reserved / mib);
  }

  shared.passed_on = {};
  own.synchronize();
  CHECK(own.memory_usage().total.allocations == 1);
  CHECK(own.memory_usage().total.peak_bytes_reserved <= limit);
  shared.rotation = {};
  own.trim();
  CHECK(own.memory_usage().total.bytes_reserved == 0);
  CHECK(own.memory_usage().staging.bytes_reserved == 0);

  if (duration < std::chrono::minutes{1}) return;  // It has not yet met its worst moment.
  CHECK(all_refusals > 0);
  CHECK(resident.back() <= resident[1] * 11 / 10);
}

}  // namespace
}  // namespace cubedock::test
