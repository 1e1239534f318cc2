#include "operations/matmul/lowering.hpp"

#include "operations/matmul/checks.hpp"

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <bit>

namespace cubedock::operations::matmul {
namespace {

void remove_axis(View& view, std::size_t axis) {
  for (--view.rank; axis < view.rank; ++axis) {
    view.shape[axis] = view.shape[axis + 1];
    view.strides[axis] = view.strides[axis + 1];
  }
}

/// At first each operand has all its axes. Step by step, they then move into the problem.
class Builder {
 public:
  explicit Builder(cubedock_matmul_problem& problem) : problem_(problem) {}

  void gather(const Call& call) {
    const View &a = *call.operands[A], &b = *call.operands[B], &d = *call.operands[D];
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
      return broadcast(view, {shape.data(), output.rank}, name_of(operand));
    };
    View right = b;
    if (b.rank == 1) right.insert_axis(1);
    add(A, spread(A, a, columns, problem_.k));
    add(B, spread(B, right, rows, problem_.k));

    for (const Operand operand : {C, Bias}) {
      if (const View* view = call.operands[operand])
        add(operand, as_matrix(as_addend(operand, *view, d)));
    }
    if (const View* scale = call.operands[ScaleA]) add(ScaleA, spread(ScaleA, *scale, columns, 1));
    if (const View* scale = call.operands[ScaleB]) add(ScaleB, spread(ScaleB, *scale, rows, 1));
  }

  void take_matrix_axes() {
    boost::container::static_vector<View*, operand_count> views;
    for (const Operand operand : present_) {
      View& view = *views.emplace_back(&views_[operand]);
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
        const std::uint64_t stride = views_[operand].strides[axis];
        if (operand == B || operand == ScaleB) return stride == 0;
        return problem_.m == 1 || stride == problem_.m * matrix(operand).row_stride;
      };
      if (views_[D].shape[axis] == 1 || !std::ranges::all_of(present_, lines_up)) continue;
      for (const Operand operand : present_) {
        if (problem_.m == 1 && operand != B) {
          matrix(operand).row_stride = views_[operand].strides[axis];
        }
      }
      problem_.m *= take_batch_axis(axis);
    }
  }

  void take_largest_batch_axis() {
    problem_.batch = 1;
    if (batch_rank() == 0) return;
    const auto extents = views_[D].extents();
    const auto axis = static_cast<std::size_t>(std::ranges::max_element(extents) - extents.begin());
    for (const Operand operand : present_) {
      if (extents[axis] > 1) matrix(operand).batch_stride = views_[operand].strides[axis];
    }
    problem_.batch = take_batch_axis(axis);
  }

  void find_alignments() {
    for (const Operand operand : present_) {
      const View& view = views_[operand];
      std::uint64_t bits = view.alignment();
      for (std::size_t axis = 0; axis < view.rank; ++axis) {
        bits |= view.strides[axis] * size_of(view.dtype);
      }
      matrix(operand).alignment = bits & (~bits + 1);
    }
  }

  /// The batch axes that are left.
  [[nodiscard]] OuterAxes outer_axes() const {
    if (views_[D].element_count() == 1) return {};
    OuterAxes outer{batch_rank(), views_[D].shape, std::vector<Extents>(operand_count)};
    for (const Operand operand : present_) {
      const View& view = views_[operand];
      for (std::size_t axis = 0; axis < view.rank; ++axis) {
        outer.byte_strides[operand][axis] = view.strides[axis] * size_of(view.dtype);
      }
    }
    return outer;
  }

 private:
  View& add(Operand operand, const View& view) {
    present_.push_back(operand);
    return views_[operand] = view;
  }

  [[nodiscard]] cubedock_matrix& matrix(Operand operand) { return problem_.*matrix_of[operand]; }
  [[nodiscard]] std::size_t batch_rank() const { return views_[D].rank; }

  /// Gives its extent.
  std::uint64_t take_batch_axis(std::size_t axis) {
    const std::uint64_t extent = views_[D].shape[axis];
    for (const Operand operand : present_) remove_axis(views_[operand], axis);
    return extent;
  }

  cubedock_matmul_problem& problem_;
  std::array<View, operand_count> views_;
  boost::container::static_vector<Operand, operand_count> present_;
};

}  // namespace

BatchedProduct lower_to_one_batch(const Call& call) {
  const auto settings = std::bit_cast<Settings>(call.settings.front());
  check_product(call, settings);
  const DType input = call.operands[A]->dtype;
  BatchedProduct product{.is_empty = call.operands[D]->element_count() == 0};
  cubedock_matmul_problem& problem = product.problem;
  problem.struct_size = sizeof problem;
  problem.input_dtype = static_cast<std::uint32_t>(input);
  problem.output_dtype = static_cast<std::uint32_t>(call.operands[D]->dtype);
  problem.activation = static_cast<std::uint32_t>(settings.activation);
  if (input == DType::F32) problem.precision = static_cast<std::uint32_t>(settings.precision);

  Builder builder{problem};
  builder.gather(call);
  if (product.is_empty) return product;
  builder.take_matrix_axes();
  builder.fold_batches_into_rows();
  builder.take_largest_batch_axis();
  builder.find_alignments();
  product.outer = builder.outer_axes();
  return product;
}

}  // namespace cubedock::operations::matmul
