// Forks while other threads multiply and start streams. Each child only exits, and must not hang.
#include <cubedock/cubedock.hpp>

#include <oneapi/tbb/task_arena.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  using namespace cubedock;
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  const Tensor a = stream.upload<float>(std::vector<float>(128UL * 128), {128, 128});
  static_cast<void>(stream.download<float>(matmul(stream, a, a)));
  // The hang is rare, and this is what would allow it.
  if (tbb::this_task_arena::current_thread_index() != tbb::task_arena::not_initialized) {
    std::puts("oneTBB knows the program's own thread, and will take locks when that exits");
    return 1;
  }

  std::vector<std::jthread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Stream own = device.create_stream();
        static_cast<void>(own.download<float>(matmul(own, a, a)));
        device.trim();
      }
    });
  }
  for (int forks = argc > 1 ? std::atoi(argv[1]) : 100; forks > 0; --forks) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      std::exit(0);
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0) {
      std::printf("a child ended with wait status %d\n", status);
      return 1;
    }
  }
}
