// The MPI component as release 0.1 has it. Every later release must pass this file unedited.
#include <cubedock/mpi.hpp>

#include <stdexcept>
#include <vector>

namespace mpi = cubedock::mpi;

static void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

int main() {
  mpi::run([] {
    const cubedock::Runtime runtime{cubedock::Config{.backends = {{.name = "cpu"}}}};
    const cubedock::Device device = mpi::local_device(runtime, MPI_COMM_WORLD);
    require(device == mpi::local_device(runtime, MPI_COMM_WORLD, "cpu"), "local_device");
    require(mpi::takes_pointers_of(device), "takes_pointers_of");

    const cubedock::Stream stream = device.create_stream();
    const cubedock::Tensor a = stream.upload<float>(std::vector<float>{1, 2, 3}, {1, 3});
    const cubedock::Tensor b = a.broadcast_to({3, 3});
    const auto holds = [&](const cubedock::Tensor& d, float factor) {
      return stream.download<float>(d) == std::vector<float>{6 * factor, 12 * factor, 18 * factor};
    };

    const mpi::Shard shard = mpi::shard_of(3, MPI_COMM_WORLD);
    const cubedock::Tensor columns = b.sliced(1, shard.begin, shard.end);
    require(holds(mpi::matmul_by_columns(stream, MPI_COMM_WORLD, a, columns), 1) &&
                holds(mpi::matmul_by_columns(stream, MPI_COMM_WORLD, a, columns, {.alpha = 2}), 2),
            "matmul_by_columns");

    const auto [begin, end] = shard;
    const cubedock::Tensor left = a.sliced(1, begin, end), right = b.sliced(0, begin, end);
    require(holds(mpi::matmul_along_k(stream, MPI_COMM_WORLD, left, right), 1) &&
                holds(mpi::matmul_along_k(stream, MPI_COMM_WORLD, left, right, {.alpha = 2}), 2),
            "matmul_along_k");
  });
}
