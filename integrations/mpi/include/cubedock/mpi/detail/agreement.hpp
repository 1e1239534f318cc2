// Keeps the ranks in step: what one of them cannot do, all of them refuse.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/tensor.hpp>

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

namespace cubedock::mpi::detail {

/// MPI returns a failure only where the program has asked it to; by default it ends the job.
inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(ErrorCode::Internal, std::string{"MPI failed: "} + text.data());
}

inline int rank_in(MPI_Comm ranks) {
  int rank = 0;
  check(MPI_Comm_rank(ranks, &rank));
  return rank;
}

inline int size_of(MPI_Comm ranks) {
  int size = 0;
  check(MPI_Comm_size(ranks, &size));
  return size;
}

/// Does this rank's `work`. If that throws on any rank, all throw the lowest such rank's error.
inline void all_or_none(MPI_Comm ranks, const std::function<void()>& work) {
  const int nobody = size_of(ranks);
  int failed = nobody;
  ErrorCode code = ErrorCode::Internal;
  std::string message;
  try {
    work();
  } catch (const std::exception& failure) {
    failed = rank_in(ranks);
    message = "on rank " + std::to_string(failed) + ": " + failure.what();
    if (const auto* error = dynamic_cast<const Error*>(&failure)) code = error->code();
  }
  check(MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, ranks));
  if (failed == nobody) return;

  std::array header{static_cast<int>(code), static_cast<int>(message.size())};
  check(MPI_Bcast(header.data(), 2, MPI_INT, failed, ranks));
  message.resize(header[1]);
  check(MPI_Bcast(message.data(), header[1], MPI_CHAR, failed, ranks));
  throw Error(static_cast<ErrorCode>(header[0]), message);
}

/// The type and shape of each rank's `part`.
inline std::vector<TensorLayout> gather_shapes(MPI_Comm ranks, const Tensor& part) {
  using Record = std::array<std::uint64_t, 2 + max_rank>;
  Record own{static_cast<std::uint64_t>(part.dtype()), part.rank()};
  std::ranges::copy(part.shape(), own.begin() + 2);
  std::vector<Record> records(size_of(ranks));
  check(MPI_Allgather(&own, sizeof own, MPI_BYTE, records.data(), sizeof own, MPI_BYTE, ranks));

  std::vector<TensorLayout> layouts;
  for (const Record& record : records) {
    const auto* extents = record.data() + 2;
    layouts.push_back({static_cast<DType>(record[0]), Shape(extents, extents + record[1])});
  }
  return layouts;
}

inline std::string describe(const TensorLayout& layout) {
  std::string text = std::string{to_string(layout.dtype)} + " (";
  for (const std::uint64_t extent : layout.shape) {
    text += (text.back() == '(' ? "" : ", ") + std::to_string(extent);
  }
  return text + ")";
}

/// Throws unless the parts have one type and shape, apart from their last `free_axes` extents.
inline void check_parts_fit(const std::vector<TensorLayout>& parts, std::size_t free_axes) {
  const TensorLayout& first = parts.front();
  for (std::size_t rank = 1; rank < parts.size(); ++rank) {
    const TensorLayout& part = parts[rank];
    if (part.dtype != first.dtype || part.shape.size() != first.shape.size() ||
        !std::equal(part.shape.begin(), part.shape.end() - free_axes, first.shape.begin())) {
      throw Error(ErrorCode::InvalidArgument,
                  "matmul: the ranks' products cannot be joined: rank 0 has " + describe(first) +
                      ", and rank " + std::to_string(rank) + " has " + describe(part));
    }
  }
}

}  // namespace cubedock::mpi::detail
