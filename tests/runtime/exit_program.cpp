// Returns from main with work in flight on every device, and with handles in statics.
// Given a count, it does so in that many processes, each of which must exit with status 0.
#include <cubedock/cubedock.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

namespace {

using namespace cubedock;

// Made before any driver starts, and so destroyed after the drivers' own exit handlers.
std::optional<Runtime> runtime;
std::vector<Stream> streams;
std::vector<Tensor> tensors;
std::vector<Event> events;

void leave_work_in_flight(int run) {
  runtime.emplace(Config{});
  for (const DeviceDescription& description : runtime->devices()) {
    const Stream stream = runtime->device(description.id).create_stream();
    const Tensor a = stream.upload<float>(std::vector<float>(128UL * 128, 1), {128, 128});
    for (int i = 0; i < 1 + run % 8; ++i) tensors.push_back(matmul(stream, a, a));
    events.push_back(stream.create_event());
    if (run % 2 == 0) streams.push_back(stream);
  }
  // Made after the drivers, and so destroyed before their exit handlers.
  static std::optional<Runtime> late;
  if (run % 3 == 0) {
    late = std::exchange(runtime, std::nullopt);
    streams.clear();
    tensors.clear();
    events.clear();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int runs = argc > 1 ? std::atoi(argv[1]) : 1;
  for (int run = 0; run < runs; ++run) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      leave_work_in_flight(run);
      return 0;
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0) {
      std::printf("run %d ended with wait status %d\n", run, status);
      return 1;
    }
  }
  std::printf("%d runs exited with status 0\n", runs);
}
