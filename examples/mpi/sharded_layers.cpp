// Two layers whose weights are spread over the ranks:  mpirun -n 2 sharded_layers [BACKEND]
#include <cubedock/mpi.hpp>

#include <cstdint>
#include <cstdio>

namespace mpi = cubedock::mpi;

int main(int count, char** arguments) {
  mpi::run([&] {
    const cubedock::Runtime runtime;
    const cubedock::Device device =
        mpi::local_device(runtime, MPI_COMM_WORLD, count > 1 ? arguments[1] : "");
    const cubedock::Stream stream = device.create_stream();
    const auto filled = [&](const cubedock::Shape& shape, double value) {
      cubedock::Tensor tensor = stream.allocate(cubedock::DType::F32, shape);
      stream.fill(tensor, value);
      return tensor;
    };

    // No rank holds more than its share of the 1001 hidden units' weights.
    const auto [begin, end] = mpi::shard_of(1001, MPI_COMM_WORLD);
    const cubedock::Tensor up = filled({64, end - begin}, 0.5);
    const cubedock::Tensor down = filled({end - begin, 64}, 0.25);

    const cubedock::Tensor hidden = mpi::matmul_by_columns(
        stream, MPI_COMM_WORLD, filled({8, 64}, 1), up, {.activation = cubedock::Activation::Relu});
    const cubedock::Tensor y = mpi::matmul_along_k(
        stream, MPI_COMM_WORLD, hidden.sliced(1, begin, end), down, {.bias = filled({64}, 1)});

    std::printf("%s, %s: y = %g\n", device.id().c_str(),
                mpi::takes_pointers_of(device) ? "direct" : "staged", stream.download<float>(y)[0]);
  });
}
