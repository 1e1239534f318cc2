#include "matmul/host_tensor.hpp"

#include "matmul/problem.hpp"

#include <cstring>

namespace cubedock::conform {
namespace {

// The byte offset of each row, in row-major order.
std::vector<std::uint64_t> row_offsets(const TensorLayout& layout) {
  std::vector<std::uint64_t> offsets{layout.offset};
  for (std::size_t axis = 0; axis + 1 < layout.shape.size(); ++axis) {
    const std::uint64_t step = layout.strides[axis] * size_of(layout.dtype);
    std::vector<std::uint64_t> inner;
    for (const std::uint64_t outer : offsets) {
      for (std::uint64_t i = 0; i < layout.shape[axis]; ++i) inner.push_back(outer + i * step);
    }
    offsets = std::move(inner);
  }
  return offsets;
}

// Calls `visit(T{}, index, byte offset)` for each element, where T is its host type.
template <class Visit>
void for_each_element(const TensorLayout& layout, const Visit& visit) {
  const std::uint64_t columns = layout.shape.empty() ? 1 : layout.shape.back();
  const std::uint64_t stride = layout.shape.empty() ? 0 : layout.strides.back();
  const std::vector<std::uint64_t> rows = row_offsets(layout);
  visit_dtype(layout.dtype, [&](auto element) {
    std::uint64_t index = 0;
    for (const std::uint64_t row : rows) {
      for (std::uint64_t column = 0; column < columns; ++column) {
        visit(element, index++, row + column * stride * sizeof element);
      }
    }
  });
}

}  // namespace

HostTensor HostTensor::filled(const TensorLayout& layout, std::byte background) {
  return {layout, Bytes(guarded_size(layout), background)};
}

void HostTensor::store(const std::vector<double>& values) {
  for_each_element(layout, [&]<class T>(T element, std::uint64_t index, std::uint64_t offset) {
    element = element_cast<T>(values[index]);
    std::memcpy(&bytes[offset], &element, sizeof element);
  });
}

void HostTensor::paint(std::byte value) {
  for_each_element(layout, [&](auto element, std::uint64_t, std::uint64_t offset) {
    std::memset(&bytes[offset], static_cast<int>(value), sizeof element);
  });
}

std::vector<double> HostTensor::load(const Shape& shape) const {
  TensorLayout view{layout.dtype, shape, Strides(shape.size()), layout.offset};
  for (std::size_t i = 1; i <= layout.shape.size(); ++i) {
    const std::size_t axis = layout.shape.size() - i;
    if (layout.shape[axis] != 1) view.strides[shape.size() - i] = layout.strides[axis];
  }
  std::vector<double> values(element_count(shape));
  for_each_element(view, [&](auto element, std::uint64_t index, std::uint64_t offset) {
    std::memcpy(&element, &bytes[offset], sizeof element);
    values[index] = element;
  });
  return values;
}

}  // namespace cubedock::conform
