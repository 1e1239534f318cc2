// NVIDIA's assembler takes the PTX of generated programs. CUBEDOCK_TEST_PROGRAMS gives their count.
#include "offline/offline.hpp"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

namespace cubedock::test::differential {
namespace {

TEST_CASE("ptxas assembles generated programs", "[ptxas]") {
  for (std::uint64_t seed = 0; seed < program_count(16); ++seed) {
    INFO("seed " << seed);
    const KernelTarget target{
        .target = "ptx",
        .level = seed % 2 == 0 ? 90U : 75U,
        .plane_size = 32,
        .features = kernel_f64 | kernel_i64_atomics | kernel_f32_atomic_add | kernel_packed_dot};
    CHECK(accepts(fmt::format("'{}' -O0 -arch=sm_{} -o /dev/null -", CUBEDOCK_PTXAS, target.level),
                  code_for(target, generate(seed, {}))));
  }
}

}  // namespace
}  // namespace cubedock::test::differential
