#include "cpu/arena.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

namespace cubedock::cpu {

struct Arena::Scheduler {
  explicit Scheduler(int concurrency) : arena(concurrency) {}

  tbb::task_arena arena;
};

std::size_t Arena::available_threads() { return tbb::info::default_concurrency(); }

Arena::Arena(std::size_t threads) : threads_(threads) {
  // Asked for more than the process may run, oneTBB would print a warning and give no more.
  const auto concurrency = static_cast<int>(std::min(threads, available_threads()));
  // It is left for a stream's thread to initialize. oneTBB signs off the exiting thread, if it
  // knows it, under a lock that in a forked child may belong to a thread that is gone.
  scheduler_ = std::make_unique<Scheduler>(concurrency);
}

Arena::~Arena() = default;

void Arena::fork_and_join(std::size_t lanes, void (*body)(void*, std::size_t), void* context) {
  scheduler_->arena.execute([=] {
    // A static partition tends to give a lane the same thread each time, and so a warm cache.
    tbb::parallel_for(
        std::size_t{0}, lanes, [=](std::size_t lane) { body(context, lane); },
        tbb::static_partitioner{});
  });
}

}  // namespace cubedock::cpu
