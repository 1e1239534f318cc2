// Lowering a call, and the reference.
#include "operations/quantized_matmul/problem.hpp"

#include "quantized/reference.hpp"

#include <cmath>
#include <numbers>

namespace cubedock::operations::quantized_matmul {
namespace {

using namespace detail;
using Layouts = std::vector<std::optional<View>>;

/// Merges the axes of the lines down to two, and gives those that are left over.
OuterAxes arrange_lines(Layouts& layouts) {
  const Layouts given = layouts;
  const View& d = given[D].value();
  View& w = layouts[W].value();
  w.shape[d.rank - 2] = d.shape[d.rank - 2];
  w.strides[d.rank - 2] = 0;
  std::vector<View*> views;
  for (std::optional<View>& view : layouts) {
    if (view) --views.emplace_back(&*view)->rank;
  }
  collapse(views);
  const bool shares_weights = w.strides[w.rank - 1] == 0;
  for (View* view : views) {
    if (!shares_weights) view->insert_axis(view->rank);
    if (view->rank == 1) view->insert_axis(0);
  }

  OuterAxes outer{w.rank - 2, w.shape, std::vector<Extents>(operand_count)};
  for (std::size_t operand = 0; operand < operand_count; ++operand) {
    if (!layouts[operand]) continue;
    View& view = layouts[operand].value();
    const View lines = view;
    const View& whole = given[operand].value();
    for (std::size_t axis = 0; axis < outer.rank; ++axis) {
      outer.byte_strides[operand][axis] = lines.strides[axis] * size_of(view.dtype);
      view.offset |= outer.byte_strides[operand][axis] % max_alignment;
    }
    view.rank = 3;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const bool is_kept = axis == 2 || (axis == 1 && operand == W);
      const std::size_t from = is_kept ? d.rank - 3 + axis : outer.rank + axis;
      view.shape[axis] = (is_kept ? whole : lines).shape[from];
      view.strides[axis] = (is_kept ? whole : lines).strides[from];
    }
  }
  return outer;
}

/// Whether a weight is a scale times a whole number that its code alone gives.
bool is_symmetric(BlockFormat format) {
  using enum BlockFormat;
  return std::ranges::count(std::array{Q4_0, Q5_0, Q8_0, Q6_K, MXFP4}, format) != 0;
}

double activated(Activation activation, double x) {
  const auto gated = [&](double gate) { return x / (1 + std::exp(-gate)); };
  switch (activation) {
    case Activation::Relu: return std::max(x, 0.0);
    case Activation::Gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::GeluTanh:
      return gated(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Activation::Silu: return gated(x);
    default: return x;
  }
}

}  // namespace

Product::Product(const Call& call, Facts own_facts, Layouts own_layouts,
                 const Settings& own_settings)
    : ExtensibleProblem(call, std::move(own_facts), std::move(own_layouts)),
      settings(own_settings),
      for_plugin_{sizeof for_plugin_,
                  static_cast<std::uint32_t>(settings.arrangement.format),
                  settings.arrangement.group_rows,
                  settings.arrangement.chunk_size,
                  static_cast<std::uint32_t>(settings.activation),
                  static_cast<std::uint64_t>(settings.precision)} {}

std::optional<DType> Product::narrow_dtype() const {
  if (const DType own = layouts[X].value().dtype; own != DType::F32) return own;
  if (settings.precision == Rounding::Full) return std::nullopt;
  return settings.precision == Rounding::F16 ? DType::F16 : DType::BF16;
}

Expected Product::expect(std::size_t, const Extents& index, const InputReader& input) const {
  const double expert = layouts[Experts] ? input(Experts, index) : static_cast<double>(index[0]);
  if (expert < 0 || expert >= static_cast<double>(layouts[W].value().shape[0])) return {};
  const auto matrix = static_cast<std::uint64_t>(expert);
  const std::uint64_t k = layouts[X].value().shape[2];
  const double of_sums = (64 + static_cast<double>(k) / 8) * 0x1p-24;
  const std::optional<DType> narrow = narrow_dtype();
  const bool has_offsets = is_quantized() && !is_symmetric(settings.arrangement.format);

  double sum = 0, error = 0;
  for (std::uint64_t first = 0; first < k; first += quantized::strip_size) {
    double largest = 0, weights = 0;
    for (std::uint64_t i = first; i < std::min(k, first + quantized::strip_size); ++i) {
      const double x = input(X, {index[0], index[1], i});
      const Extents at{matrix, index[2], i};
      const auto [w, magnitude] = is_quantized()
                                      ? quantized::value_at(input, W, 3, settings.arrangement, at)
                                      : quantized::Decoded{input(W, at), std::abs(input(W, at))};
      sum += x * w;
      error += std::abs(x) * magnitude * of_sums;
      // x, the weight, and the terms that it is made of are each rounded.
      const double terms = has_offsets ? magnitude : std::abs(w);
      if (narrow) {
        error +=
            std::abs(x) * (2 * std::abs(w) + terms) * (narrow == DType::BF16 ? 0x1p-8 : 0x1p-11);
      }
      if (narrow == DType::F16) error += (256 * std::abs(x) + std::abs(w)) * 0x1p-25;
      largest = std::max(largest, std::abs(x));
      weights += std::abs(w);
    }
    if (settings.precision == Rounding::Int8) error += largest * weights / 250;
  }
  const Extents of_bias = layouts[Experts] ? Extents{matrix, 0, index[2]} : index;
  const double c = layouts[C] ? input(C, index) : 0,
               bias = layouts[Bias] ? input(Bias, of_bias) : 0;
  error += (std::abs(sum) + std::abs(c) + std::abs(bias)) * 0x1p-17;
  return {activated(settings.activation, sum + c + bias), 1.2 * error};
}

double Product::trial_value(std::size_t operand, double drawn) const {
  if (operand == Experts) return std::floor(drawn * static_cast<double>(facts.number("experts")));
  if (operand == W && is_quantized())
    return quantized::trial_byte(settings.arrangement.format, drawn);
  return Problem::trial_value(operand, drawn);
}

Lowering lower_product(const Call& call, const Settings& settings) {
  Layouts layouts = layouts_of(call);
  const bool is_grouped = layouts[Experts].has_value();
  const OuterAxes outer = is_grouped ? OuterAxes{} : arrange_lines(layouts);
  for (std::optional<View>& view : layouts) {
    // Any other stride would hide the alignment of a lone line.
    for (std::size_t axis = 0; view && axis < 2; ++axis) {
      if (view->shape[axis] == 1) view->strides[axis] = 0;
    }
  }

  const View &d = layouts[D].value(), &x = layouts[X].value(), &w = layouts[W].value();
  Facts facts{call.operation.info};
  facts.set("function", is_grouped ? "grouped_matmul" : "matmul");
  facts.set("dtype", to_string(x.dtype)).set("precision", to_string(settings.precision));
  facts.set("format",
            w.dtype == DType::U8 ? to_string(settings.arrangement.format) : to_string(w.dtype));
  facts.set("packing", to_string(settings.arrangement.packing()));
  facts.set("m", d.shape[is_grouped ? 0 : 1]).set("n", d.shape[2]).set("k", x.shape[2]);
  facts.set("experts", w.shape[0]).set("slots", is_grouped ? d.shape[1] : 1);
  return {std::make_shared<Product>(call, std::move(facts), std::move(layouts), settings), outer,
          call.operands[D]->element_count() == 0};
}

}  // namespace cubedock::operations::quantized_matmul
