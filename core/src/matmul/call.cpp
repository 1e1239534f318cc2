#include "matmul/call.hpp"

#include "execution/tensors/overlap.hpp"
#include "matmul/checks.hpp"
#include "support/fail.hpp"

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::array<std::string_view, operand_count> role_of{
    "matmul: A",        "matmul: B",       "matmul: C",      "matmul: D",
    "matmul: the bias", "matmul: scale_a", "matmul: scale_b"};

void remove_axis(View& view, std::size_t axis) {
  for (--view.rank; axis < view.rank; ++axis) {
    view.shape[axis] = view.shape[axis + 1];
    view.strides[axis] = view.strides[axis + 1];
  }
}

/// Builds a call in steps. At first each operand has all its axes; they then move into the problem.
class CallBuilder {
 public:
  explicit CallBuilder(MatmulCall& call) : call_(call), problem_(call.problem) {}

  void gather(const View& d, const View& a, const View& b, const MatmulOptions& options) {
    // As in NumPy, a vector is a row on the left and a column on the right, and D lacks that axis.
    const auto as_matrix = [&](View view) {
      if (b.rank == 1) view.insert_axis(view.rank);
      if (a.rank == 1) view.insert_axis(view.rank - 1);
      return view;
    };
    const View& output = add(D, as_matrix(d));
    const std::size_t rows = output.rank - 2;
    const std::size_t columns = output.rank - 1;
    problem_.m = output.shape[rows];
    problem_.n = output.shape[columns];
    problem_.k = a.shape[a.rank - 1];

    const auto spread = [&](Operand operand, const View& view, std::size_t axis,
                            std::uint64_t extent) {
      Extents shape = output.shape;
      shape[axis] = extent;
      return broadcast(view, {shape.data(), output.rank}, role_of[operand]);
    };
    View right = b;
    if (b.rank == 1) right.insert_axis(1);
    add(A, spread(A, a, columns, problem_.k));
    add(B, spread(B, right, rows, problem_.k));

    const auto typed = [&](Operand operand, const Tensor& tensor, DType dtype) {
      const View view = view_of(tensor, role_of[operand]);
      if (view.dtype != dtype) {
        reject("{} is {}, and must be {}", role_of[operand], to_string(view.dtype),
               to_string(dtype));
      }
      return view;
    };
    const auto addend = [&](Operand operand, const Tensor& tensor) {
      return as_matrix(broadcast(typed(operand, tensor, d.dtype), d.extents(), role_of[operand]));
    };
    if (options.c) {
      const View c = addend(C, options.c);
      if (beta_of(options) != 0) add(C, c);
    }
    if (options.bias) add(Bias, addend(Bias, options.bias));
    if (options.scale_a) {
      add(ScaleA, spread(ScaleA, typed(ScaleA, options.scale_a, DType::F32), columns, 1));
    }
    if (options.scale_b) {
      add(ScaleB, spread(ScaleB, typed(ScaleB, options.scale_b, DType::F32), rows, 1));
    }
  }

  void check_memory(const DeviceContext& device) const {
    const View& d = call_.operands[D];
    if (overlaps_itself(d)) reject("matmul: D overlaps itself");
    for (const Operand operand : present_) {
      const View& view = call_.operands[operand];
      device.check_owns(view.block, role_of[operand]);
      if (operand == D || (operand == C && same_elements(d, view))) continue;
      if (overlap(d, view)) reject("{} overlaps D", role_of[operand]);
    }
  }

  /// Makes the sum over no terms the product of two zeros, which every kernel can do. It has no
  /// factors, since one that is not finite would make it NaN.
  void substitute_zeros() {
    call_.has_no_terms = true;
    call_.alpha = 1;
    problem_.k = 1;
    const auto is_scale = [](Operand operand) { return operand == ScaleA || operand == ScaleB; };
    present_.erase(std::ranges::find_if(present_, is_scale), present_.end());
    for (const Operand operand : {A, B}) {
      call_.operands[operand].offset = 0;
      call_.operands[operand].strides = {};
    }
  }

  void take_matrix_axes() {
    boost::container::static_vector<View*, operand_count> views;
    for (const Operand operand : present_) {
      View& view = *views.emplace_back(&call_.operands[operand]);
      view.rank -= 2;
      const auto stride = [&](std::size_t axis) {
        return view.shape[axis] > 1 ? view.strides[axis] : 0;
      };
      matrix(operand) = {0, stride(view.rank), stride(view.rank + 1), max_alignment};
    }
    if (batch_rank() > 0) collapse({views.data(), views.size()});
  }

  /// A batch of products with one B is a single product with more rows, if the rows line up.
  void fold_batches_into_rows() {
    for (std::size_t axis = batch_rank(); axis-- > 0;) {
      const auto lines_up = [&](Operand operand) {
        const std::uint64_t stride = call_.operands[operand].strides[axis];
        if (operand == B || operand == ScaleB) return stride == 0;
        return problem_.m == 1 || stride == problem_.m * matrix(operand).row_stride;
      };
      if (call_.operands[D].shape[axis] == 1 || !std::ranges::all_of(present_, lines_up)) continue;
      for (const Operand operand : present_) {
        if (problem_.m == 1 && operand != B) {
          matrix(operand).row_stride = call_.operands[operand].strides[axis];
        }
      }
      problem_.m *= take_batch_axis(axis);
    }
  }

  void take_largest_batch_axis() {
    problem_.batch = 1;
    if (batch_rank() == 0) return;
    const auto extents = call_.operands[D].extents();
    const auto axis = static_cast<std::size_t>(std::ranges::max_element(extents) - extents.begin());
    for (const Operand operand : present_) {
      if (extents[axis] > 1) matrix(operand).batch_stride = call_.operands[operand].strides[axis];
    }
    problem_.batch = take_batch_axis(axis);
  }

  void find_alignments() {
    for (const Operand operand : present_) {
      const View& view = call_.operands[operand];
      std::uint64_t bits = view.alignment();
      for (std::size_t axis = 0; axis < view.rank; ++axis) {
        bits |= view.strides[axis] * size_of(view.dtype);
      }
      matrix(operand).alignment = bits & (~bits + 1);
    }
  }

  void make_output_row_major() {
    if (problem_.m == 1 || problem_.d.column_stride <= problem_.d.row_stride) return;
    call_.is_transposed = true;
    std::swap(problem_.m, problem_.n);
    for (const auto& [left, right] : {std::pair{A, B}, {ScaleA, ScaleB}}) {
      std::swap(matrix(left), matrix(right));
      std::swap(call_.operands[left], call_.operands[right]);
    }
    for (const auto member : matrix_of) {
      std::swap((problem_.*member).row_stride, (problem_.*member).column_stride);
    }
  }

 private:
  View& add(Operand operand, const View& view) {
    present_.push_back(operand);
    return call_.operands[operand] = view;
  }

  [[nodiscard]] cubedock_matrix& matrix(Operand operand) { return problem_.*matrix_of[operand]; }
  [[nodiscard]] std::size_t batch_rank() const { return call_.operands[D].rank; }

  /// Gives its extent.
  std::uint64_t take_batch_axis(std::size_t axis) {
    const std::uint64_t extent = call_.operands[D].shape[axis];
    for (const Operand operand : present_) remove_axis(call_.operands[operand], axis);
    return extent;
  }

  MatmulCall& call_;
  cubedock_matmul_problem& problem_;
  boost::container::static_vector<Operand, operand_count> present_;
};

}  // namespace

MatmulCall make_call(const DeviceContext& device, const View& d, const View& a, const View& b,
                     const MatmulOptions& options) {
  check_output(d, a, b, options);
  MatmulCall call;
  call.alpha = options.alpha;
  call.beta = beta_of(options);
  call.problem.struct_size = sizeof call.problem;
  call.problem.input_dtype = static_cast<std::uint32_t>(a.dtype);
  call.problem.output_dtype = static_cast<std::uint32_t>(d.dtype);
  call.problem.activation = static_cast<std::uint32_t>(options.activation);
  if (a.dtype == DType::F32) call.problem.precision = static_cast<std::uint32_t>(options.precision);

  CallBuilder builder{call};
  builder.gather(d, a, b, options);
  builder.check_memory(device);
  call.is_empty = d.element_count() == 0;
  if (call.is_empty) return call;
  if (call.problem.k == 0 || call.alpha == 0) builder.substitute_zeros();
  builder.take_matrix_axes();
  builder.fold_batches_into_rows();
  builder.take_largest_batch_axis();
  builder.find_alignments();
  builder.make_output_row_major();
  return call;
}

}  // namespace cubedock::detail
