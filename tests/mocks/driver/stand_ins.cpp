#include "driver/stand_ins.hpp"

#include "cuda_hip/kernels/matmul_parameters.hpp"
#include "cuda_hip/kernels/transform_parameters.hpp"
#include "driver/failure.hpp"

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numbers>
#include <numeric>

namespace cubedock::mock {
namespace {

using gpu::divide_up;

template <class Parameters>
Parameters argument_of(const Launch& launch) {
  require_on_card(launch.arguments.size() == 1 && launch.arguments[0].size() == sizeof(Parameters),
                  "host and card agree on the argument's size");
  Parameters parameters;
  std::memcpy(&parameters, launch.arguments[0].data(), sizeof parameters);
  return parameters;
}

double load(DType dtype, const std::byte* data, std::uint64_t index) {
  return visit_dtype(dtype,
                     [&]<class T>(T) -> double { return reinterpret_cast<const T*>(data)[index]; });
}

void store(DType dtype, std::byte* data, std::uint64_t index, double value) {
  visit_dtype(dtype,
              [&]<class T>(T) { reinterpret_cast<T*>(data)[index] = element_cast<T>(value); });
}

void require_aligned(const void* data, std::uint64_t stride_bytes, std::uint64_t alignment) {
  require_on_card((std::bit_cast<Address>(data) | stride_bytes) % alignment == 0,
                  "operands are as aligned as the kernel is told");
}

void transform(const Launch& launch, const AddressSpace& memory) {
  const auto p = argument_of<gpu::TransformParameters>(launch);
  const bool squares = launch.kernel.starts_with("square_");
  const std::size_t copy = launch.kernel.find("copy");
  const std::uint64_t word =
      copy != std::string::npos ? std::stoul(launch.kernel.substr(copy + 4)) : 0;

  std::array<std::uint64_t, CUBEDOCK_MAX_RANK> extents{}, index{};
  std::uint64_t shares = 1;
  for (std::uint32_t axis = 0; axis < p.rank; ++axis) {
    extents[axis] = axis < 2 ? p.extents[axis] : p.shares[axis].value;
    const std::uint64_t run =
        squares ? (axis < 2 ? gpu::transpose_side : 1) : (axis == 0 ? gpu::transform_run : 1);
    require_on_card(p.shares[axis].value * run >= extents[axis], "the shares cover each axis");
    shares *= p.shares[axis].value;
  }
  require_on_card(launch.cubes * (squares ? 1 : launch.units) >= shares,
                  "the grid covers the shares");
  for (const auto* side : {&p.destination, &p.source}) {
    if (side->data == nullptr) continue;
    std::uint64_t span = 1;
    for (std::uint32_t axis = 0; axis < p.rank; ++axis)
      span += (extents[axis] - 1) * side->strides[axis];
    const std::uint64_t size = word != 0 ? word : size_of(side->dtype);
    require_aligned(side->data, 0, size);
    memory.touch(launch.device, side->data, span * size);
  }

  const std::array fill{p.fill_bits, p.fill_bits};
  for (std::uint32_t axis = 0; axis < p.rank;) {
    const std::uint64_t to =
        std::inner_product(index.begin(), index.begin() + p.rank, p.destination.strides, 0UL);
    const std::uint64_t from =
        std::inner_product(index.begin(), index.begin() + p.rank, p.source.strides, 0UL);
    if (word == 0) {
      store(p.destination.dtype, p.destination.data, to, load(p.source.dtype, p.source.data, from));
    } else if (p.source.data == nullptr) {
      std::memcpy(p.destination.data + to * word, fill.data(), word);
    } else {
      std::memcpy(p.destination.data + to * word, p.source.data + from * word, word);
    }
    for (axis = 0; axis < p.rank && ++index[axis] == extents[axis]; ++axis) index[axis] = 0;
  }
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::None: return x;
    case Activation::Relu: return x < 0 ? 0 : x;
    case Activation::Gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::GeluTanh:
      return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::Silu: return x / (1 + std::exp(-x));
  }
  return x;
}

class Matmul {
 public:
  Matmul(const Launch& launch, const AddressSpace& memory, DType input)
      : launch_(launch),
        memory_(memory),
        input_(input),
        p_(argument_of<gpu::MatmulParameters>(launch)) {}

  void run() const {
    check_tiles();
    check_operands();
    for (std::uint64_t batch = 0; batch < p_.batch; ++batch) {
      const std::vector<double> a = lines_of(p_.a, batch, p_.m), b = lines_of(p_.b, batch, p_.n);
      for (std::uint64_t row = 0; row < p_.m; ++row) {
        for (std::uint64_t column = 0; column < p_.n; ++column) {
          const double* left = a.data() + row * p_.k;
          finish(batch, row, column,
                 std::transform_reduce(left, left + p_.k, b.data() + column * p_.k, 0.0));
        }
      }
    }
  }

 private:
  /// For a kernel whose name has its tile, as in tiled_f32_64x64x16.
  void check_tiles() const {
    std::uint64_t m = 0, n = 0;
    const std::size_t cross = launch_.kernel.find('x');
    if (cross == std::string::npos) return;
    std::sscanf(&launch_.kernel[launch_.kernel.rfind('_', cross) + 1], "%lux%lu", &m, &n);
    const std::uint64_t tiles = p_.batch * divide_up(p_.m, m) * divide_up(p_.n, n);
    const std::uint64_t splits = p_.split_k.value;
    require_on_card(launch_.cubes >= tiles * splits, "the grid covers the tiles");
    require_on_card(p_.k_per_split * splits >= p_.k, "the splits cover k");
    if (p_.counters == nullptr) {
      return require_on_card(launch_.cluster_size == splits,
                             "splits without counters are a cluster");
    }
    touch(p_.partial_sums, tiles * splits * m * n * std::max<std::uint64_t>(size_of(input_), 4));
    touch(p_.counters, tiles * sizeof *p_.counters);
    require_on_card(std::all_of(p_.counters, p_.counters + tiles, std::logical_not{}),
                    "counters start at zero");
  }

  void check_operands() const {
    const std::uint64_t size = size_of(input_);
    for (const auto& [factor, extent] : {std::pair{p_.a, p_.m}, std::pair{p_.b, p_.n}}) {
      touch(factor.data, size * (1 + (p_.batch - 1) * factor.batch_stride +
                                 (extent - 1) * factor.x_stride + (p_.k - 1) * factor.k_stride));
      if (factor.alignment == 0) continue;
      require_aligned(factor.data, (factor.batch_stride | factor.line_stride) * size,
                      factor.alignment);
    }
    for (const gpu::Term* term : {&p_.d, &p_.c, &p_.bias, &p_.scale_a, &p_.scale_b}) {
      if (term->data == nullptr) continue;
      touch(term->data,
            size_of(dtype_of(*term)) * (1 + index_of(*term, p_.batch - 1, p_.m - 1, p_.n - 1)));
    }
    if (!p_.d_aligned) return;
    require_aligned(p_.d.data, (p_.d.batch_stride | p_.d.row_stride) * size_of(p_.output),
                    std::min<std::uint64_t>(4 * size_of(p_.output), 16));
  }

  [[nodiscard]] std::vector<double> lines_of(const gpu::Factor& factor, std::uint64_t batch,
                                             std::uint64_t extent) const {
    std::vector<double> values(extent * p_.k);
    for (std::uint64_t x = 0; x < extent; ++x) {
      for (std::uint64_t k = 0; k < p_.k; ++k) {
        values[x * p_.k + k] =
            load(input_, factor.data,
                 batch * factor.batch_stride + x * factor.x_stride + k * factor.k_stride);
      }
    }
    return values;
  }

  void finish(std::uint64_t batch, std::uint64_t row, std::uint64_t column, double sum) const {
    const auto read = [&](const gpu::Term& term, double absent) {
      if (!p_.fused || term.data == nullptr) return absent;
      return load(dtype_of(term), term.data, index_of(term, batch, row, column));
    };
    double value = p_.alpha.as_f64 * sum * read(p_.scale_a, 1) * read(p_.scale_b, 1) +
                   p_.beta.as_f64 * read(p_.c, 0) + read(p_.bias, 0);
    if (p_.output == DType::I32)
      value = static_cast<std::int32_t>(std::llround(std::fmod(value, 0x1p32)));
    store(p_.output, p_.d.data, index_of(p_.d, batch, row, column),
          p_.fused ? activate(p_.activation, value) : value);
  }

  [[nodiscard]] DType dtype_of(const gpu::Term& term) const {
    return &term == &p_.scale_a || &term == &p_.scale_b ? DType::F32 : p_.output;
  }

  static std::uint64_t index_of(const gpu::Term& term, std::uint64_t batch, std::uint64_t row,
                                std::uint64_t column) {
    return batch * term.batch_stride + row * term.row_stride + column * term.column_stride;
  }

  void touch(const void* data, std::uint64_t size) const {
    memory_.touch(launch_.device, data, size);
  }

  const Launch& launch_;
  const AddressSpace& memory_;
  DType input_;
  gpu::MatmulParameters p_;
};

}  // namespace

void stand_in_for(const Launch& launch, const AddressSpace& memory) {
  if (launch.kernel.starts_with("lines_") || launch.kernel.starts_with("square_")) {
    return transform(launch, memory);
  }
  if (launch.arguments.size() != 1 || launch.arguments[0].size() != sizeof(gpu::MatmulParameters))
    return;
  for (const DType input : all_dtypes) {
    if ((launch.kernel + "_").find("_" + std::string{to_string(input)} + "_") !=
        std::string::npos) {
      return Matmul{launch, memory, input}.run();
    }
  }
}

}  // namespace cubedock::mock
