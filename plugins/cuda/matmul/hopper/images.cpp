#include "matmul/hopper/images.hpp"

#include "kernels/hopper/arguments.hpp"
#include "kernels/hopper/widths.hpp"

#include <array>
#include <string>

CUBEDOCK_DECLARE_IMAGE(hopper_narrow);
CUBEDOCK_DECLARE_IMAGE(hopper_wide);
CUBEDOCK_DECLARE_IMAGE(hopper_tall);
CUBEDOCK_DECLARE_IMAGE(hopper_tallest);
CUBEDOCK_DECLARE_IMAGE(hopper_dmma);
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
constexpr std::array tall_widths{CUBEDOCK_TALL_WIDTHS(CUBEDOCK_ITEM)};
constexpr std::array tallest_widths{CUBEDOCK_TALLEST_WIDTHS(CUBEDOCK_ITEM)};
constexpr std::array dmma_widths{CUBEDOCK_DMMA_WIDTHS(CUBEDOCK_ITEM)};
#undef CUBEDOCK_ITEM

Image image_of(Family family, unsigned height, unsigned width) {
  if (height == max_tile_m) return cubedock_image_hopper_tallest;
  if (height > 2 * group_rows) return cubedock_image_hopper_tall;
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
  if (problem.input == DType::F64 ||
      (problem.input == DType::F32 && problem.precision == Precision::Full))
    return Family::Double;
  return problem.input == DType::E4M3 || is_split(problem) ? Family::Promoted : Family::Direct;
}

std::span<const unsigned> widths_of(Family family, unsigned height) {
  if (height > 2 * group_rows && family != Family::Direct) return {};
  if (height == max_tile_m) return tallest_widths;
  if (height > 2 * group_rows) return tall_widths;
  if (family == Family::Double) return dmma_widths;
  if (family == Family::Promoted) return promoted_widths;
  if (family == Family::Integer) return integer_widths;
  return direct_widths;
}

FunctionHandle find_matmul(Device& device, Family family, unsigned height, unsigned width) {
  return device.function(image_of(family, height, width), "wgmma_" + std::to_string(width));
}

FunctionHandle find_dmma(Device& device, DType input, unsigned width) {
  return device.function(cubedock_image_hopper_dmma,
                         "dmma_" + std::string{to_string(input)} + "_" + std::to_string(width));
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
