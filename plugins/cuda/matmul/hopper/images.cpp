#include "matmul/hopper/images.hpp"

#include "kernels/hopper/widths.hpp"

#include <array>
#include <string>

CUBEDOCK_DECLARE_IMAGE(hopper_narrow);
CUBEDOCK_DECLARE_IMAGE(hopper_wide);
CUBEDOCK_DECLARE_IMAGE(hopper_promoted);
CUBEDOCK_DECLARE_IMAGE(hopper_integer);
CUBEDOCK_DECLARE_IMAGE(hopper_repack);
CUBEDOCK_DECLARE_IMAGE(hopper_sum_slices);

namespace cubedock::gpu::hopper {
namespace {

#define CUBEDOCK_ITEM(N) N##U,
constexpr std::array narrow_widths{CUBEDOCK_NARROW_WIDTHS(CUBEDOCK_ITEM)};
constexpr std::array direct_widths{CUBEDOCK_NARROW_WIDTHS(CUBEDOCK_ITEM)
                                       CUBEDOCK_WIDE_WIDTHS(CUBEDOCK_ITEM)};
constexpr std::array promoted_widths{CUBEDOCK_PROMOTED_WIDTHS(CUBEDOCK_ITEM)};
constexpr std::array integer_widths{CUBEDOCK_INTEGER_WIDTHS(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM

Image image_of(Family family, unsigned width) {
  if (family == Family::Promoted) return cubedock_image_hopper_promoted;
  if (family == Family::Integer) return cubedock_image_hopper_integer;
  return width <= narrow_widths.back() ? cubedock_image_hopper_narrow : cubedock_image_hopper_wide;
}

}  // namespace

bool is_split(const sdk::MatmulProblem& problem) {
  return problem.input == DType::F32 && problem.precision == Precision::Split;
}

Family family_of(const sdk::MatmulProblem& problem) {
  if (problem.input == DType::I8) return Family::Integer;
  return problem.input == DType::E4M3 || is_split(problem) ? Family::Promoted : Family::Direct;
}

std::span<const unsigned> widths_of(Family family) {
  if (family == Family::Promoted) return promoted_widths;
  if (family == Family::Integer) return integer_widths;
  return direct_widths;
}

FunctionHandle find_matmul(Device& device, Family family, unsigned width) {
  return device.function(image_of(family, width), "wgmma_" + std::to_string(width));
}

FunctionHandle find_repack(Device& device, const sdk::MatmulProblem& problem) {
  const std::string kind = is_split(problem) ? "terms" : std::to_string(size_of(problem.input));
  return device.function(cubedock_image_hopper_repack, "repack_" + kind);
}

FunctionHandle find_sum_slices(Device& device, Family family) {
  return device.function(cubedock_image_hopper_sum_slices,
                         family == Family::Integer ? "sum_integers" : "sum_floats");
}

}  // namespace cubedock::gpu::hopper
