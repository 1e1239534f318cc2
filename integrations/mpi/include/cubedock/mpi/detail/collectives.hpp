// MPI's collectives on tensors. They go in rounds, which keeps MPI's counts within an int and
// bounds the memory for staging.
#pragma once

#include <cubedock/interop.hpp>
#include <cubedock/mpi/detail/agreement.hpp>
#include <cubedock/mpi/job.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/tensor.hpp>

#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace cubedock::mpi::detail {

inline constexpr std::uint64_t default_round_size = 1 << 22;  ///< In elements.

/// With every axis but the last folded into the rows. The tensor is not empty.
inline Tensor as_matrix(const Tensor& tensor) {
  const std::uint64_t columns = tensor.rank() == 0 ? 1 : tensor.shape().back();
  return tensor.reshaped({tensor.element_count() / columns, columns});
}

/// Lets `collective` read the part `sent` of a dense vector, and overwrite all of it.
inline void exchange(const Stream& stream, const Tensor& vector, Shard sent,
                     const std::function<void(void* elements)>& collective) {
  if (takes_pointers_of(stream.device())) {
    // MPI knows no streams, so the device first finishes with the memory, on whichever stream.
    run_native(stream, {writes(vector)}, [](void*) {});
    stream.synchronize();
    return collective(native_buffer(vector).pointer);
  }
  const std::uint64_t size = cubedock::size_of(vector.dtype());
  std::vector<std::byte> host(vector.element_count() * size);
  stream.download_into(std::span{host}.subspan(sent.begin * size, (sent.end - sent.begin) * size),
                       vector.sliced(0, sent.begin, sent.end));
  collective(host.data());
  stream.upload_into(vector, host);
}

/// Replaces a contiguous tensor of f32, f64 or i32 by its sum over the ranks.
inline void add_up(const Stream& stream, MPI_Comm ranks, const Tensor& sums,
                   std::uint64_t round_size = default_round_size) {
  // As unsigned numbers, integers are sure to wrap.
  MPI_Datatype type = sums.dtype() == DType::I32 ? MPI_UINT32_T : MPI_FLOAT;
  if (sums.dtype() == DType::F64) type = MPI_DOUBLE;
  const std::uint64_t total = sums.element_count();
  for (std::uint64_t first = 0; first < total; first += round_size) {
    const std::uint64_t count = std::min(round_size, total - first);
    const Tensor round = sums.reshaped({total}).sliced(0, first, first + count);
    exchange(stream, round, {0, count}, [&](void* elements) {
      check(MPI_Allreduce(MPI_IN_PLACE, elements, static_cast<int>(count), type, MPI_SUM, ranks));
    });
  }
}

/// Fills in a matrix that fits in one round, of which each rank has `columns[rank]`.
/// Those travel as one dense block for each rank, end to end in `scratch`.
inline void gather_block(const Stream& stream, MPI_Comm ranks, const Tensor& block,
                         const std::vector<Shard>& columns, const Tensor& scratch) {
  const std::uint64_t rows = block.shape()[0];
  const auto in_block = [&](Shard part) { return block.sliced(1, part.begin, part.end); };
  const auto in_scratch = [&](Shard part) {
    return scratch.sliced(0, rows * part.begin, rows * part.end).reshaped(in_block(part).shape());
  };
  const std::uint64_t column_size = rows * cubedock::size_of(block.dtype());
  std::vector<int> offsets;
  std::vector<int> sizes;
  for (const Shard& part : columns) {
    offsets.push_back(static_cast<int>(part.begin * column_size));
    sizes.push_back(static_cast<int>((part.end - part.begin) * column_size));
  }

  const Shard& own = columns[rank_in(ranks)];
  stream.copy(in_scratch(own), in_block(own));
  exchange(stream, scratch.sliced(0, 0, block.element_count()), {rows * own.begin, rows * own.end},
           [&](void* elements) {
             check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, elements, sizes.data(), offsets.data(),
                                  MPI_BYTE, ranks));
           });
  for (const Shard& part : columns) {
    if (&part != &own) stream.copy(in_block(part), in_scratch(part));
  }
}

/// The ranks' parts side by side along the last axis.
inline Tensor gather_columns(const Stream& stream, MPI_Comm ranks, const Tensor& part,
                             std::uint64_t round_size = default_round_size) {
  const std::vector<TensorLayout> parts = gather_shapes(ranks, part);
  check_parts_fit(parts, 1);
  std::vector<Shard> columns;
  std::uint64_t width = 0;
  for (const TensorLayout& layout : parts) {
    columns.push_back({width, width + layout.shape.back()});
    width = columns.back().end;
  }

  Tensor whole;
  Tensor scratch;
  all_or_none(ranks, [&] {
    Shape shape = part.shape();
    shape.back() = width;
    whole = stream.allocate(part.dtype(), shape);
    scratch = stream.allocate(part.dtype(), {std::min(whole.element_count(), round_size)});
    const Shard own = columns[rank_in(ranks)];
    stream.copy(whole.sliced(whole.rank() - 1, own.begin, own.end), part);
  });
  if (whole.element_count() == 0) return whole;

  const Tensor matrix = as_matrix(whole);
  const std::uint64_t height = matrix.shape()[0];
  const std::uint64_t band = std::max<std::uint64_t>(round_size / width, 1);
  for (std::uint64_t left = 0; left < width; left += round_size) {
    const std::uint64_t right = std::min(left + round_size, width);
    std::vector<Shard> within = columns;
    for (auto& [begin, end] : within) {
      begin = std::clamp(begin, left, right) - left;
      end = std::clamp(end, left, right) - left;
    }
    for (std::uint64_t top = 0; top < height; top += band) {
      const Tensor rows = matrix.sliced(0, top, std::min(top + band, height));
      gather_block(stream, ranks, rows.sliced(1, left, right), within, scratch);
    }
  }
  return whole;
}

}  // namespace cubedock::mpi::detail
