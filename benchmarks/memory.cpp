// Two figures that a trace cannot give: how the cost of an allocation grows with the number of
// live blocks, and the speed of transfers from ordinary memory.
//
//   cubedock-bench-memory DEVICE [blocks|transfers]
#include <cubedock/cubedock.hpp>

#include <fmt/format.h>
#ifdef CUBEDOCK_HAS_CUDA_PEER
#include <cuda_runtime_api.h>
#endif

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <vector>

namespace {

using namespace cubedock;

double median_seconds(int rounds, const std::function<void()>& work) {
  work();
  std::vector<double> seconds(rounds);
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

/// Replaces random members of a working set, among `live` blocks of the same sizes with as many
/// gaps as a tenth of them.
double nanoseconds_per_pair(const Stream& stream, std::vector<Buffer>& blocks, std::size_t live) {
  constexpr std::size_t working_set = 500;
  std::mt19937 random{1};
  const auto random_size = [&] { return 256 * (1 + random() % 128); };
  const std::size_t before = blocks.size();
  while (blocks.size() < live + live / 10) blocks.push_back(stream.allocate(random_size()));
  std::shuffle(blocks.begin() + static_cast<std::ptrdiff_t>(before), blocks.end(), random);
  blocks.resize(live);

  std::vector<std::pair<std::size_t, std::uint64_t>> steps(100'000);
  for (auto& [slot, size] : steps) {
    slot = live - 1 - random() % working_set;
    size = random_size();
  }
  const double seconds = median_seconds(9, [&] {
    for (const auto& [slot, size] : steps) blocks[slot] = stream.allocate(size);
  });
  return seconds / static_cast<double>(steps.size()) * 1e9;
}

void time_blocks(const std::string& id) {
  using enum MemoryPoolsPreset;
  fmt::print("ns for an allocate and drop, with live blocks:   1,000  100,000\n");
  for (const MemoryPoolsPreset preset : {Elastic, SubSlices, ExclusivePages}) {
    const Stream stream = Runtime{Config{.memory = {.pools = preset}}}.device(id).create_stream();
    std::vector<Buffer> blocks;
    const double few = nanoseconds_per_pair(stream, blocks, 1000);
    const double many = nanoseconds_per_pair(stream, blocks, 100'000);
    fmt::print("  {:<45}{:>7.1f}{:>9.1f}\n", to_string(preset), few, many);
  }
}

void time_transfers(const std::string& id) {
  const Stream stream = Runtime{Config{}}.device(id).create_stream();
  std::vector<std::byte> host(std::size_t{1} << 30, std::byte{1});
  const auto report = [&](const char* name, const std::function<void()>& transfer) {
    fmt::print("  {:<24}{:>6.1f}\n", name,
               static_cast<double>(host.size()) / median_seconds(5, transfer) / 1e9);
  };

  fmt::print("GB/s for 1 GiB of ordinary memory, until it has arrived:\n");
  const Buffer buffer = stream.allocate(host.size());
  report("upload", [&] {
    stream.upload_into(buffer, host);
    stream.synchronize();
  });
  report("download", [&] { stream.download_into(host, buffer); });

#ifdef CUBEDOCK_HAS_CUDA_PEER
  void* peer = nullptr;
  if (cudaMalloc(&peer, host.size()) != cudaSuccess) return;
  const auto copy = [&](void* to, const void* from) {
    if (cudaMemcpy(to, from, host.size(), cudaMemcpyDefault) != cudaSuccess ||
        cudaDeviceSynchronize() != cudaSuccess) {
      throw std::runtime_error{"cudaMemcpy failed"};
    }
  };
  report("cudaMemcpy to device", [&] { copy(peer, host.data()); });
  report("cudaMemcpy to host", [&] { copy(host.data(), peer); });
  cudaFree(peer);
#endif
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view part = argc == 3 ? argv[2] : "";
  if (argc != 2 && part != "blocks" && part != "transfers") {
    fmt::print(stderr, "usage: cubedock-bench-memory DEVICE [blocks|transfers]\n");
    return 2;
  }
  if (part != "transfers") time_blocks(argv[1]);
  if (part != "blocks") time_transfers(argv[1]);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
