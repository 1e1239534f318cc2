// The functions of <cubedock/quantized.hpp>.
#include "execution/tensors/tensor_state.hpp"
#include "operation/calling.hpp"
#include "operations/quantize/encode.hpp"
#include "operations/quantize/problem.hpp"
#include "support/fail.hpp"

#include <cubedock/words.hpp>

namespace cubedock {
namespace operations::quantize {
namespace {

using namespace detail;
using namespace detail::quantized;

constexpr std::array reading_roles{Role{"the result", OperandUse::Write}, Role{"the blocks"},
                                   Role{"the indices"}};
constexpr std::array writing_roles{Role{"x"}, Role{"the blocks", OperandUse::Update},
                                   Role{"the rows"}};

std::span<const Role> roles_for(Direction direction) {
  return direction == Direction::Quantize ? writing_roles : reading_roles;
}

void check_can_encode(BlockFormat format) {
  if (can_encode(format)) return;
  fail(ErrorCode::Unsupported, "quantize: {} has super-blocks, and can only be read",
       to_string(format));
}

constexpr std::array fact_infos{
    FactInfo{.name = "function", .words = words_of<Direction>, .fallback = 0},
    FactInfo{.name = "dtype", .words = words_of<DType>, .fallback = 0},
    FactInfo{.name = "format", .words = words_of<BlockFormat>, .fallback = 0},
    FactInfo{.name = "packing", .words = words_of<PackedFor>, .fallback = 1},
    FactInfo{.name = "rows", .kind = FactKind::Size, .buckets = 1},
    FactInfo{.name = "k", .kind = FactKind::Size, .buckets = 1}};

/// A call's settings are its direction, the arrangement, and the rows of the blocks.
class Quantize final : public Operation {
 public:
  constexpr Quantize() : Operation({"quantize", fact_infos}) {}

  [[nodiscard]] std::vector<KernelInfo> portable_kernels() const override {
    return {{"blocks",
             "Each unit decodes 8 or 32 values, or encodes a block",
             {DType::F32, DType::F64, DType::F16, DType::BF16, DType::E4M3}}};
  }

  [[nodiscard]] Lowering lower(const Call& call) const override {
    const auto direction = static_cast<Direction>(call.settings[0]);
    const auto arrangement = std::bit_cast<Arrangement>(call.settings[1]);
    const std::string_view name = to_string(direction);
    const View &values = *call.operands[Values], *indices = call.operands[Indices];
    if (!is_float(values.dtype)) {
      reject("{}: the values are floats, not {}", name, to_string(values.dtype));
    }
    if (indices != nullptr && (!is_integer(indices->dtype) || indices->dtype == DType::Bool)) {
      reject("{}: {} are integers, not {}", name, call.roles[Indices].name,
             to_string(indices->dtype));
    }
    if (direction == Direction::Quantize) check_can_encode(arrangement.format);
    return {.problem = problem_for(call, direction, arrangement, call.settings[2]),
            .is_empty = values.element_count() == 0};
  }

  [[nodiscard]] Example example(const Facts& facts) const override {
    const Shape shape{facts.number("rows"), facts.number("k")};
    const auto direction = facts.as<Direction>("function");
    const Arrangement arrangement =
        Arrangement::of(facts.as<BlockFormat>("format"), facts.as<PackedFor>("packing"), shape[0]);
    return {roles_for(direction),
            {TensorLayout{facts.as<DType>("dtype"), shape},
             TensorLayout{DType::U8, arrangement.bytes_shape(shape)}, std::nullopt},
            {static_cast<std::uint64_t>(direction), std::bit_cast<std::uint64_t>(arrangement),
             shape[0]}};
  }
};

constexpr Quantize instance;

void convert_rows(const Stream& stream, Direction direction, const View& values, const View& bytes,
                  const View* indices, const QuantizedTensor& w) {
  const Shape shape = w.shape();
  run(stream, {instance, roles_for(direction), std::array{&values, &bytes, indices},
               std::array{static_cast<std::uint64_t>(direction),
                          std::bit_cast<std::uint64_t>(QuantizedAccess::arrangement(w)),
                          shape.end()[w.is_transposed() ? -1 : -2]}});
}

/// Of all the rows.
void convert_all(const Stream& stream, Direction direction, const Tensor& values,
                 const QuantizedTensor& w) {
  View view = view_of(values, roles_for(direction)[Values].name);
  if (shape_of(view) != w.shape()) {
    reject("{}: the values have the shape {}, and the blocks {}", to_string(direction),
           format_shape(view.extents()), format_shape(w.shape()));
  }
  if (w.is_transposed()) view = view_of(values.transposed(), "the values");
  convert_rows(stream, direction, view, view_of(w.bytes(), "the blocks"), nullptr, w);
}

Shape rows_shape(std::string_view name, const QuantizedTensor& w,
                 std::span<const std::uint64_t> rows) {
  if (w.is_transposed())
    reject("{}: the quantised tensor is transposed, so its rows are no blocks", name);
  Shape shape = w.shape();
  shape.insert(shape.erase(shape.end() - 2), rows.begin(), rows.end());
  return shape;
}

/// A row for each of `lines`. A rank in between is refused, since it would be aligned with the
/// heads where it is usually meant for the sequences.
View destinations(const View& rows, std::span<const std::uint64_t> lines) {
  const std::uint64_t count = rows.rank == 0 ? 1 : rows.extents().back();
  if (count != lines.back() || (rows.rank > 1 && rows.rank != lines.size())) {
    reject("quantize: the rows have the shape {}, and must have [{}]{}",
           format_shape(rows.extents()), lines.back(),
           lines.size() == 1 ? ""
                             : ", or " + format_shape(lines) +
                                   " with 1 for any leading axis along which they repeat");
  }
  return broadcast(rows, lines, "quantize: the rows");
}

}  // namespace

const detail::Operation& operation() { return instance; }

}  // namespace operations::quantize

void dequantize_into(const Stream& stream, const Tensor& y, const QuantizedTensor& w) {
  using namespace operations::quantize;
  convert_all(stream, Direction::Dequantize, y, w);
}

Tensor dequantize(const Stream& stream, const QuantizedTensor& w, DType dtype) {
  Tensor y = stream.allocate(dtype, w.shape());
  dequantize_into(stream, y, w);
  return y;
}

void take_rows_into(const Stream& stream, const Tensor& y, const QuantizedTensor& w,
                    const Tensor& indices) {
  using namespace operations::quantize;
  View values = view_of(y, "the result"), bytes = view_of(w.bytes(), "the blocks");
  View rows = view_of(indices, "the indices");
  check_result_shape("take", values, rows_shape("take", w, rows.extents()));
  if (rows.rank == 0) values.insert_axis(values.rank - 1);
  // All the axes of the indices but the last become leading ones.
  while (bytes.rank < values.rank) bytes.insert_axis(bytes.rank - 2);
  Shape repeated = shape_of(values);
  std::copy_n(bytes.extents().end() - 2, 2, repeated.end() - 2);
  rows = broadcast(rows, values.extents().first(values.rank - 1), "the indices");
  convert_rows(stream, Direction::Dequantize, values, broadcast(bytes, repeated, "the blocks"),
               &rows, w);
}

Tensor take_rows(const Stream& stream, const QuantizedTensor& w, const Tensor& indices,
                 DType dtype) {
  using namespace operations::quantize;
  Tensor y =
      stream.allocate(dtype, rows_shape("take", w, view_of(indices, "the indices").extents()));
  take_rows_into(stream, y, w, indices);
  return y;
}

void quantize_into(const Stream& stream, const QuantizedTensor& w, const Tensor& x,
                   const Tensor& rows) {
  using namespace operations::quantize;
  if (!rows) return convert_all(stream, Direction::Quantize, x, w);
  const View& values = view_of(x, "x");
  if (values.rank < 2 ||
      shape_of(values) != rows_shape("quantize", w, values.extents().last(2).first(1))) {
    reject("quantize: x has the shape {}, and may differ from {} only in its rows",
           format_shape(values.extents()), format_shape(w.shape()));
  }
  const View indices =
      destinations(view_of(rows, "the rows"), values.extents().first(values.rank - 1));
  convert_rows(stream, Direction::Quantize, values, view_of(w.bytes(), "the blocks"), &indices, w);
}

QuantizedTensor quantize(const Stream& stream, const Tensor& x, BlockFormat format,
                         Packing packing) {
  operations::quantize::check_can_encode(format);
  const Device device = stream.device();
  const Shape shape = detail::shape_of(detail::view_of(x, "x"));
  const Buffer buffer = stream.allocate(QuantizedTensor::size_for(device, format, shape, packing));
  QuantizedTensor w{device, buffer, 0, format, shape, packing};
  quantize_into(stream, w, x);
  return w;
}

}  // namespace cubedock
