// `QuantizedTensor`: its views, and the way between plain blocks on the host and its memory.
#include "execution/tensors/copy.hpp"
#include "execution/tensors/host_transfer.hpp"
#include "operation/calling.hpp"
#include "quantized/formats.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <bit>
#include <cstring>
#include <utility>

namespace cubedock {
namespace {

using detail::reject;
using detail::quantized::Arrangement;

Arrangement arrangement_for(const Device& device, BlockFormat format, const Shape& shape,
                            Packing packing) {
  using enum detail::quantized::PackedFor;
  if (packing == Packing::Plain || shape.size() < 2) return {format};
  return Arrangement::of(format, device.info().kind == DeviceKind::Cpu ? Cpu : Gpu,
                         shape.end()[-2]);
}

std::uint64_t size_in(const Arrangement& arrangement, const Shape& shape) {
  return detail::view_of(TensorLayout{DType::U8, arrangement.bytes_shape(shape)}).element_count();
}

Shape upright_shape(const QuantizedTensor& w) {
  return (w.is_transposed() ? w.transposed() : w).shape();
}

void check_plain_size(std::uint64_t given, BlockFormat format, const Shape& shape) {
  const std::uint64_t size = size_in({format}, shape);
  if (given == size) return;
  reject("{} of shape {} has {} bytes, not {}", to_string(format), detail::format_shape(shape),
         size, given);
}

/// Where a repacked tensor's bytes are among its plain blocks. A *slab* is one block of one group.
class Slabs {
 public:
  explicit Slabs(const QuantizedTensor& w) : arrangement_(QuantizedAccess::arrangement(w)) {
    const Shape shape = upright_shape(w);
    n_ = shape.end()[-2];
    blocks_ = shape.back() / arrangement_.info().values;
    for (int byte = 0; byte < arrangement_.info().size(); byte += runs_.back().size) {
      const int first = arrangement_.position(0, byte);
      runs_.push_back({byte, first, arrangement_.position(1, byte) - first});
    }
  }

  [[nodiscard]] std::uint64_t slab_size() const { return arrangement_.stride(); }

  /// Calls `move(plain, within, size)` for each run of a slab's bytes that stays together, with its
  /// offsets in the plain blocks and in the slab. A run of a usual size has that as a constant.
  template <class Move>
  void for_each_run(std::uint64_t slab, const Move& move) const {
    const std::uint64_t rows = arrangement_.group_rows, block_size = arrangement_.info().size();
    const std::uint64_t group = slab / blocks_, groups = detail::divide_up(n_, rows);
    const std::uint64_t first_row = group % groups * rows, count = std::min(rows, n_ - first_row);
    const std::uint64_t row_size = blocks_ * block_size;
    const std::uint64_t start =
        (group / groups * n_ + first_row) * row_size + slab % blocks_ * block_size;
    for (const Run& run : runs_) {
      const auto move_rows = [&](auto size) {
        for (std::uint64_t row = 0; row < count; ++row)
          move(start + row * row_size + run.plain, run.repacked + row * size, size);
      };
      switch (run.size) {
        case 16: move_rows(std::integral_constant<std::size_t, 16>{}); break;
        case 4: move_rows(std::integral_constant<std::size_t, 4>{}); break;
        case 2: move_rows(std::integral_constant<std::size_t, 2>{}); break;
        default: move_rows(static_cast<std::size_t>(run.size));
      }
    }
  }

 private:
  struct Run {
    int plain, repacked, size;
  };

  Arrangement arrangement_;
  std::uint64_t n_ = 0, blocks_ = 0;
  std::vector<Run> runs_;
};

/// The bytes from one matrix to a later one of its buffer, if their rows are alike.
std::optional<std::uint64_t> distance_between(const QuantizedTensor& a, const QuantizedTensor& b) {
  const auto is_matrix = [](const QuantizedTensor& w) {
    return w.bytes().rank() == 2 && !w.is_transposed() && w.bytes().is_contiguous();
  };
  const auto packed = [](const QuantizedTensor& w) {
    return std::bit_cast<std::uint64_t>(QuantizedAccess::arrangement(w));
  };
  const std::uint64_t first = a.bytes().layout().offset, second = b.bytes().layout().offset;
  if (!is_matrix(a) || !is_matrix(b) || packed(a) != packed(b) || a.shape()[1] != b.shape()[1] ||
      a.bytes().buffer() != b.bytes().buffer() || second < first) {
    return std::nullopt;
  }
  return second - first;
}

}  // namespace

QuantizedTensor::QuantizedTensor(Tensor bytes, BlockFormat format)
    : bytes_(std::move(bytes)), format_(format) {
  static_cast<void>(Arrangement{format}.bytes_shape({0, 0}));  // It checks the format.
  const detail::View& view = detail::view_of(bytes_, "the blocks");
  if (view.dtype != DType::U8 || view.rank < 2 ||
      (view.strides[view.rank - 1] != 1 && view.element_count() != 0)) {
    reject("blocks are u8 of rank 2 or more, whose last stride is 1, not {} with the strides {}",
           to_string(view.dtype), detail::format_shape(bytes_.strides()));
  }
  const detail::quantized::BlockInfo info = detail::quantized::info_of(format);
  const std::uint64_t row_size = view.extents().back();
  if (row_size % info.size() != 0) {
    reject("a row has {} bytes, which is no multiple of the {} of a {} block", row_size,
           info.size(), to_string(format));
  }
  n_ = view.shape[view.rank - 2];
  k_ = row_size / info.size() * info.values;
}

QuantizedTensor::QuantizedTensor(const Device& device, Buffer buffer, std::uint64_t offset,
                                 BlockFormat format, const Shape& shape, Packing packing)
    : format_(format) {
  const Arrangement arrangement = arrangement_for(device, format, shape, packing);
  if (packing == Packing::Repacked && offset % 16 != 0) {
    reject("a repacked tensor's offset is a multiple of 16, not {}", offset);
  }
  bytes_ = {std::move(buffer), {DType::U8, arrangement.bytes_shape(shape), {}, offset}};
  n_ = shape.end()[-2];
  k_ = shape.back();
  group_rows_ = arrangement.group_rows;
  chunk_size_ = arrangement.chunk_size;
}

std::uint64_t QuantizedTensor::size_for(const Device& device, BlockFormat format,
                                        const Shape& shape, Packing packing) {
  return size_in(arrangement_for(device, format, shape, packing), shape);
}

QuantizedTensor QuantizedTensor::from_blocks(const Stream& stream,
                                             std::span<const std::byte> blocks, BlockFormat format,
                                             const Shape& shape, Packing packing) {
  check_plain_size(blocks.size(), format, shape);
  const Device device = stream.device();
  QuantizedTensor w{
      device, stream.allocate(size_for(device, format, shape, packing)), 0, format, shape, packing};
  w.upload_blocks(stream, blocks);
  return w;
}

void QuantizedTensor::upload_blocks(const Stream& stream, std::span<const std::byte> blocks) const {
  check_plain_size(blocks.size(), format_, upright_shape(*this));
  if (packing() == Packing::Plain) return stream.upload_into(bytes_, blocks);
  detail::StreamState& state = *detail::Access::state(stream);
  const detail::View& view = detail::view_of(bytes_, "the blocks");
  detail::check_writable(state, view, "upload: the destination");
  const Slabs slabs{*this};
  // Several threads repack straight into the pinned memory, whose pieces may cut a slab.
  detail::write_from(state, view, [&](std::span<std::byte> stretch, std::uint64_t offset) {
    std::vector<std::byte> slab(slabs.slab_size());
    for (std::uint64_t done = 0; done < stretch.size();) {
      std::ranges::fill(slab, std::byte{});
      slabs.for_each_run((offset + done) / slab.size(), [to = slab.data(), from = blocks.data()](
                                                            auto plain, auto within, auto size) {
        std::memcpy(to + within, from + plain, size);
      });
      const std::uint64_t skipped = (offset + done) % slab.size();
      const std::uint64_t size = std::min(slab.size() - skipped, stretch.size() - done);
      std::memcpy(&stretch[done], &slab[skipped], size);
      done += size;
    }
  });
}

void QuantizedTensor::download_blocks(const Stream& stream, std::span<std::byte> blocks) const {
  check_plain_size(blocks.size(), format_, upright_shape(*this));
  if (packing() == Packing::Plain) return stream.download_into(blocks, bytes_);
  std::vector<std::byte> repacked(bytes_.element_count());
  stream.download_into(std::span{repacked}, bytes_);
  const Slabs slabs{*this};
  for (std::uint64_t start = 0; start < repacked.size(); start += slabs.slab_size()) {
    slabs.for_each_run(start / slabs.slab_size(), [&](auto plain, auto within, auto size) {
      std::memcpy(&blocks[plain], &repacked[start + within], size);
    });
  }
}

std::uint64_t QuantizedTensor::plain_size() const {
  return size_in({format_}, upright_shape(*this));
}

Shape QuantizedTensor::shape() const {
  Shape shape = detail::shape_of(detail::view_of(bytes_, "the quantised tensor"));
  shape.end()[-2] = is_transposed_ ? k_ : n_;
  shape.back() = is_transposed_ ? n_ : k_;
  return shape;
}

QuantizedTensor QuantizedTensor::transposed() const {
  QuantizedTensor view = *this;
  view.is_transposed_ = !is_transposed_;
  return view;
}

QuantizedTensor QuantizedTensor::sliced(std::size_t axis, std::uint64_t begin,
                                        std::uint64_t end) const {
  const std::size_t rows = shape().size() - 2;
  const bool is_of_rows = axis == rows + (is_transposed_ ? 1 : 0);
  if (axis >= rows && !is_of_rows) {
    reject("axis {} of a quantised tensor of shape {} cannot be sliced", axis,
           detail::format_shape(shape()));
  }
  if (is_of_rows && packing() != Packing::Plain) {
    reject("repacked rows cannot be sliced; make the tensor with repack=False (Packing::Plain)");
  }
  QuantizedTensor view = *this;
  view.bytes_ = bytes_.sliced(std::min(axis, rows), begin, end);
  if (is_of_rows) view.n_ = view.bytes_.shape()[rows];
  return view;
}

std::optional<QuantizedTensor> QuantizedTensor::concatenated_with(
    const QuantizedTensor& next) const {
  if (distance_between(*this, next) != bytes_.element_count() || n_ % group_rows_ != 0)
    return std::nullopt;
  const Shape shape{bytes_.shape()[0] + next.bytes_.shape()[0], bytes_.shape()[1]};
  QuantizedTensor view = *this;
  view.bytes_ = {bytes_.buffer(), {DType::U8, shape, {}, bytes_.layout().offset}};
  view.n_ += next.n_;
  return view;
}

std::optional<QuantizedTensor> QuantizedTensor::stacked_with(const QuantizedTensor& later) const {
  const std::optional<std::uint64_t> distance = distance_between(*this, later);
  if (!distance || n_ != later.n_) return std::nullopt;
  TensorLayout layout = bytes_.layout();
  layout.shape.insert(layout.shape.begin(), 2);
  layout.strides.insert(layout.strides.begin(), *distance);
  QuantizedTensor view = *this;
  view.bytes_ = {bytes_.buffer(), std::move(layout)};
  return view;
}

}  // namespace cubedock
