#include "presets.hpp"
#include "runtime/support.hpp"

namespace cubedock::test {
namespace {

struct Tuning {
  [[nodiscard]] Device open(const Device& device, const MemoryConfig& memory = {}) {
    Config config = base_config(device.backend());
    config.memory = memory;
    config.matmul.select = MatmulSelect::Autotune;
    // A warning here would be a variant that gave a wrong result.
    config.log.sink = [sink = config.log.sink](LogLevel, std::string_view message) {
      sink(LogLevel::Error, message);
    };
    return Runtime{config}.device(device.id());
  }

  TemporaryFolder folder;
  ScopedVariable cache_home{"XDG_CACHE_HOME", folder};
};

DEVICE_TEST_CASE("a tuned result is not used for a problem that it cannot run", "[tuning]") {
  Tuning tuning;
  const Stream stream = tuning.open(device, {.layout = MemoryLayout::Contiguous}).create_stream();
  const auto check = [&](std::uint64_t n, std::uint64_t k, std::uint64_t offset) {
    const Tensor a{filled(stream, {129 * k}, 2).buffer(), {DType::F32, {128, k}, {}, offset}};
    CHECK(holds_only(stream, matmul(stream, a, filled(stream, {k, n}, 1)),
                     static_cast<float>(2 * k)));
  };
  check(128, 128, 0);
  check(128, 126, 0);
  check(126, 128, 0);
  check(128, 128, 4);
}

DEVICE_TEST_CASE("tuning under a tight limit skips what needs more scratch", "[tuning]") {
  const std::uint64_t k = device.info().kind == DeviceKind::Software ? 4096 : 65536;
  const std::uint64_t spare = 32 << 10;
  Tuning tuning;
  const Device own = tuning.open(device, {.limit = 2 * (2 * 64 * k + 64 * 64) + spare});
  const MatmulSelection tuned =
      tune_matmul(own, {DType::F16, {64, 64}}, {DType::F16, {64, k}}, {DType::F16, {k, 64}});
  CHECK(tuned.chosen.seconds > 0);
  for (const MatmulVariant& variant : tuned.candidates) CHECK(variant.scratch_size <= spare);
}

}  // namespace
}  // namespace cubedock::test
