// Shared objects, and kernels that throw.
#include "runtime/support.hpp"
#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <stdexcept>

namespace cubedock::test {
namespace {

fs::path shared_object(const Device& device) {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  return fs::read_symlink("/proc/self/exe").parent_path() /
         "../lib/cubedock-fixtures/cpu_kernels.so";
}

DEVICE_TEST_CASE("cpu: a shared object's kernel is told each cube's position", "[kernel][cpu]") {
  const Module module{device, Code::load(shared_object(device))};
  const Stream stream = device.create_stream();
  const Tensor numbers = stream.allocate(DType::I32, {std::uint64_t{13} * 37 * 11});
  launch(stream, module.kernel("positions"), {.cube_count = {11, 37, 13}}, writes(numbers), 7);
  std::vector<std::int32_t> expected;
  for (int i = 0; i < 13 * 37 * 11; ++i) {
    expected.push_back(7'000'000 + i / 11 / 37 * 10'000 + i / 11 % 37 * 100 + i % 11);
  }
  CHECK((stream.download<std::int32_t>(numbers) == expected));

  for (const char* name : {"absent", "variable", "abort"}) {
    CHECK_THROWS_WITH(module.kernel(name), ContainsSubstring("exports no function"));
  }
}

DEVICE_TEST_CASE("cpu: a shared object that is cut short is refused", "[kernel][cpu]") {
  const fs::path whole = shared_object(device);
  const fs::path part =
      fs::temp_directory_path() / ("cubedock-" + std::to_string(getpid()) + ".so");
  fs::copy_file(whole, part, fs::copy_options::overwrite_existing);
  for (const std::uintmax_t size : {8000, 4000, 1000, 100, 10}) {
    fs::resize_file(part, size);
    CHECK_THROWS_WITH(Module(device, Code::load(part)),
                      ContainsSubstring(part.filename().string()));
  }
  fs::remove(part);
}

DEVICE_TEST_CASE("cpu: a rebuilt shared object runs its new code, beside the old",
                 "[kernel][cpu]") {
  const fs::path built = shared_object(device).parent_path();
  const TemporaryFolder folder;
  fs::copy(built / "libcpu_beside.so", folder);
  const Stream stream = device.create_stream();
  const Tensor numbers = stream.allocate(DType::I32, {3});

  std::vector<std::pair<Kernel, int>> builds;
  for (const int number : {1, 2, 1, 2}) {
    // A linker makes a new file, and `cp` writes into the old one.
    if (builds.size() == 1) fs::remove(folder / "kernel.so");
    fs::copy(built / ("cpu_rebuilt_" + std::to_string(number) + ".so"), folder / "kernel.so",
             fs::copy_options::overwrite_existing);
    builds.emplace_back(Module{device, Code::load(folder / "kernel.so")}.kernel("tell"), number);
    for (const auto& [kernel, own] : builds) {
      launch(stream, kernel, {}, writes(numbers));
      CHECK(stream.download<std::int32_t>(numbers) == std::vector{own, own, 9});
    }
  }
}

DEVICE_TEST_CASE("cpu: a kernel's failure reaches each stream that depends on it, once",
                 "[kernel][cpu]") {
  if (device.backend() != "cpu") SKIP("it is about the cpu backend");
  std::latch queued{1};
  const Kernel faulty{device, "faulty", [&](const Cube& cube, float*) {
                        queued.wait();
                        if (cube.index == 777) throw std::domain_error{"no such number"};
                      }};
  const Stream writer = device.create_stream(), reader = device.create_stream();
  const Tensor tensor = writer.allocate(DType::F32, {4});

  launch(writer, faulty, {.cube_count = {100'000}}, writes(tensor));
  reader.fill(tensor, 1);
  queued.count_down();
  for (const Stream& stream : {reader, writer}) {
    CHECK_THROWS_WITH(stream.synchronize(), ContainsSubstring("'faulty' failed in cube 777") &&
                                                ContainsSubstring("no such number"));
  }
  writer.fill(tensor, 2);
  CHECK(reader.download<float>(tensor) == std::vector<float>(4, 2));
}

}  // namespace
}  // namespace cubedock::test
