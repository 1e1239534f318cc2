// A product sharded along K and joined by NCCL, in stream order. Each rank needs its own GPU.
#include <cubedock/mpi.hpp>

#include <nccl.h>

#include <cstdint>
#include <cstdio>
#include <stdexcept>

namespace mpi = cubedock::mpi;

static void check(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(ncclGetErrorString(result));
}

/// NCCL takes the calling thread's current device for its own.
static ncclComm_t join_nccl(const cubedock::Device& device) {
  const cudaError_t status = cudaSetDevice(static_cast<int>(native_device(device).ordinal));
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  ncclUniqueId id{};
  if (rank == 0) check(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t ranks = nullptr;
  check(ncclCommInitRank(&ranks, size, id, rank));
  return ranks;
}

int main() {
  mpi::run([] {
    const cubedock::Device device = mpi::local_device(cubedock::Runtime{}, MPI_COMM_WORLD, "cuda");
    const cubedock::Stream stream = device.create_stream();
    ncclComm_t ranks = join_nccl(device);

    const auto [begin, end] = mpi::shard_of(4099, MPI_COMM_WORLD);
    const cubedock::Tensor a = stream.allocate(cubedock::DType::BF16, {100, end - begin});
    stream.fill(a, 1);
    // Allocated as a vector, the sums have no padding between their rows.
    const cubedock::Tensor sums =
        stream.allocate(cubedock::DType::F32, {100 * 100}).reshaped({100, 100});
    matmul_into(stream, sums, a, a.transposed());

    run_native(stream, {writes(sums)}, [&](void* native_stream) {
      void* pointer = native_buffer(sums).pointer;
      check(ncclAllReduce(pointer, pointer, sums.element_count(), ncclFloat, ncclSum, ranks,
                          static_cast<cudaStream_t>(native_stream)));
    });

    std::printf("%s: the sum is %g\n", device.id().c_str(), stream.download<float>(sums).back());
    check(ncclCommDestroy(ranks));
  });
}
