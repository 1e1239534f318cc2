// Products of up to 16 lines at a time, which are bound by the weights' bytes.
//
// The cubes of a cluster each have one slice of k, and keep that slice of x in shared memory. The
// clusters share the groups of all tiles evenly, and a cube's planes share its chunks evenly. Each
// plane streams its own through a ring of its own, so planes meet only to add their sums.
#include "kernels/quantized/finish.cuh"
#include "kernels/quantized/plane_ring.cuh"

namespace cubedock::gpu::quantized {
namespace {

extern __shared__ __align__(128) std::byte shared[];

/// Some neighbouring groups of one tile. Their chunks in the cube's slice are its *items*.
struct Round {
  CUBEDOCK_DEVICE Round(const FewRowsArguments& arguments, std::uint32_t first, std::uint32_t last,
                        unsigned plane)
      : tile_number(first) {
    first_group = split_off(tile_number, arguments.groups);
    groups = min(min(last - first, arguments.groups.value - first_group), arguments.round_groups);
    const std::uint32_t items = groups * arguments.slice_chunks.value;
    share = items + arguments.planes.value - 1;
    split_off(share, arguments.planes);
    group = min(plane * share, items);
    count = min(share, items - group);
    chunk = split_off(group, arguments.slice_chunks);
  }

  std::uint32_t tile_number, first_group, groups;
  std::uint32_t share;  ///< The items of a whole plane.
  /// This plane's first item, counted from the round's group and the slice's chunk; and how many.
  std::uint32_t group, chunk, count;
};

class Cube {
 public:
  CUBEDOCK_DEVICE Cube(const FewRowsArguments& arguments, unsigned slice, unsigned plane)
      : arguments_(arguments),
        product_(arguments.product),
        slice_(slice),
        plane_(plane),
        first_chunk_(slice * arguments.slice_chunks.value),
        ring_(product_, shared_address(shared) + plane * 8 * max_few_rows_stages,
              shared_address(shared) + few_rows_barriers_size +
                  plane * arguments.stages * product_.chunk_size,
              arguments.stages) {}

  /// Into the L2 cache. That is coherent, so an earlier kernel may still be writing.
  CUBEDOCK_DEVICE void prefetch([[maybe_unused]] const Round& round) const {
#if __CUDA_ARCH__ >= 900
    if (lane_index() >= min(round.count, arguments_.chunks_ahead)) return;
    std::uint32_t group = round.chunk + lane_index();
    const std::uint32_t chunk = first_chunk_ + split_off(group, arguments_.slice_chunks);
    if (chunk >= product_.chunks) return;
    const std::uint32_t offset = chunk * product_.chunk_size;
    const std::int32_t matrix = tile_numbered(product_, round.tile_number).matrix;
    hopper::prefetch_bytes(
        weights_at(product_, matrix, round.first_group + round.group + group) + offset,
        min(product_.chunk_size, product_.group_size - offset));
#endif
  }

  /// The first chunks go ahead of x, and the others behind it.
  CUBEDOCK_DEVICE void start(const Round& round, const Tile& tile, bool needs_x) {
    ring_.aim(tile.matrix, round.first_group + round.group, first_chunk_ + round.chunk, round.count,
              first_chunk_, first_chunk_ + arguments_.slice_chunks.value);
#pragma unroll 1
    for (unsigned stage = 0; stage <= arguments_.stages; ++stage) {
      if (stage == ((arguments_.mode & 1) != 0 ? arguments_.stages : (arguments_.mode & 8) != 0 ? 0 : 1) && needs_x) {
        visit_real(product_.x.dtype, [&]<class T>(T) CUBEDOCK_INLINED { stage_x<T>(tile); });
      }
      if (stage == arguments_.stages) break;
      product_.format == plain_format ? ring_.load<true>(stage) : ring_.load<false>(stage);
    }
    synchronize_cube();
  }

  /// A plane leaves the sums of each group in the slot that is numbered plane + group.
  template <int Octets>
  CUBEDOCK_DEVICE void multiply(const Round& round, const Tile& tile) {
    std::uint32_t x[Octets];
#pragma unroll
    for (int octet = 0; octet < Octets; ++octet) {
      x[octet] = shared_address(shared) + arguments_.x_offset + lane_index() / 8 * 16 +
                 min(8 * octet + lane_index() % 8, tile.count - 1) * arguments_.x_pitch;
    }
    std::uint32_t chunk = round.chunk, left = round.count;
#pragma unroll 1
    for (std::uint32_t group = round.group; left != 0; ++group, chunk = 0) {
      const std::uint32_t end = min(chunk + left, arguments_.slice_chunks.value);
      left -= end - chunk;
      Quad<f32> sums[Octets][2]{};
      visit_types(product_, [&]<class Format, class Number>(Format, Number) CUBEDOCK_INLINED {
#pragma unroll 1
        do {
          multiply_chunk<Format, Number>(chunk, x, sums);
        } while (++chunk != end);
      });
#pragma unroll
      for (int i = 0; i < 2 * Octets; ++i) {
        leave_sums(slot(plane_ + group) + i / 2 * 8 * sum_pitch + i % 2 * 16, sums[i / 2][i % 2],
                   tile.count - i / 2 * 8);
      }
    }
  }

  /// The cubes of the cluster take turns with the lines of the groups.
  CUBEDOCK_DEVICE void add_and_finish(const Round& round, const Tile& tile) const {
    const std::uint32_t slices = arguments_.slices.value, chunks = arguments_.slice_chunks.value;
    constexpr unsigned quads = group_rows / 4;
    const unsigned quad = threadIdx.x % quads;
#pragma unroll 1
    for (std::uint32_t index = threadIdx.x / quads * slices + slice_;
         index < round.groups * tile.count; index += blockDim.x / quads * slices) {
      const std::uint32_t group = index / tile.count, i = index % tile.count;
      const Line line = line_of(product_, tile, i);
      const std::uint32_t first = group * chunks / round.share;
      const std::uint32_t count = (((group + 1) * chunks - 1) / round.share - first + 1) * slices;
      const f32* place = slot(first + group) + i * sum_pitch + 4 * quad;
      Quad<f32> sum{};
#pragma unroll 1
      for (std::uint32_t done = 0; done < count; done += 4) {
#pragma unroll
        for (std::uint32_t j = 0; j < 4; ++j) {
          std::uint32_t plane = min(done + j, count - 1);
          const unsigned peer = split_off(plane, arguments_.slices);
          const Quad<f32> part =
              quad_at(in_cluster_peer(place + plane * product_.tile_lines * sum_pitch, peer));
          if (done + j < count) accumulate(sum, part);
        }
      }
      finish(product_, line, tile.matrix, (round.first_group + group) * group_rows + 4 * quad, sum);
    }
  }

 private:
  template <class Format, class Number, int Octets>
  CUBEDOCK_DEVICE void multiply_chunk(std::uint32_t chunk, const std::uint32_t (&x)[Octets],
                                      Quad<f32> (&sums)[Octets][2]) {
    using Instruction = MatrixInstruction<Number>;
    using Own = typename Instruction::Fragment;
    constexpr unsigned depth = Format::layout.chunk_depth;
    const std::uint32_t address = from_now_on(ring_.wait());
    const auto left = static_cast<int>(product_.k - (first_chunk_ + chunk) * depth);
    constexpr int unrolled = std::is_same_v<Number, bf16> ? Format::layout.panels() : 1;
#pragma unroll unrolled
    for (unsigned number = 0; number < Format::layout.panels(); ++number) {
      Panel<Format, Number> panel{address, number, left};
      Own lines[Octets];
#pragma unroll
      for (unsigned step = 0; step < panel_steps; ++step) {
        const Step weights = panel.expand(step);
        const std::uint32_t first = chunk * depth + number * panel_depth + step * step_depth;
#pragma unroll
        for (int i = 0; i < 2 * Octets; ++i) {
          if (step % 2 == 0 && i % 2 == 0) {
            lines[i / 2] = Instruction::template load<true, 0>(x[i / 2] + 2 * first);
          }
          Instruction::multiply(sums[i / 2][i % 2], __builtin_bit_cast(Own, weights.bands[i % 2]),
                                lines[i / 2], step % 2);
        }
      }
    }
    ring_.advance<std::is_same_v<Format, Plain>>();
  }

  template <class Input>
  CUBEDOCK_DEVICE void stage_x(const Tile& tile) const {
    constexpr int batch = 8 / sizeof(Input);
    const std::uint32_t steps = arguments_.slice_steps.value, count = tile.count * steps;
#pragma unroll 1
    for (std::uint32_t first = threadIdx.x; first < count; first += batch * blockDim.x) {
      InputStep<Input> loaded[batch]{};
      std::uint32_t offsets[batch]{};
#pragma unroll
      for (int j = 0; j < batch; ++j) {
        std::uint32_t i = first + j * blockDim.x;
        if (i >= count) continue;
        const std::uint32_t step = split_off(i, arguments_.slice_steps);
        loaded[j] = InputStep<Input>::load(product_, line_of(product_, tile, i), slice_ * steps + step);
        offsets[j] = arguments_.x_offset + i * arguments_.x_pitch + step * 2 * step_depth;
      }
#pragma unroll
      for (int j = 0; j < batch; ++j) {
        if (offsets[j] == 0) continue;
        loaded[j].convert(product_, *reinterpret_cast<uint4(*)[2]>(shared + offsets[j]));
      }
    }
  }

  CUBEDOCK_DEVICE f32* slot(std::uint32_t number) const {
    return reinterpret_cast<f32*>(shared + arguments_.sums_offset) +
           number * product_.tile_lines * sum_pitch;
  }

  const FewRowsArguments& arguments_;
  const Product& product_;
  std::uint32_t slice_, plane_, first_chunk_;
  PlaneRing ring_;
};

template <int Octets>
CUBEDOCK_DEVICE void multiply_few_rows(const FewRowsArguments& arguments) {
  const Product& product = arguments.product;
  std::uint32_t cluster = blockIdx.x;
  const unsigned slice = split_off(cluster, arguments.slices);
  const unsigned plane = __shfl_sync(~0U, threadIdx.x / 32, 0);
  Cube cube{arguments, slice, plane};
  std::uint32_t next, end;
  const auto take_share = [&](std::uint32_t tiles) {
    std::uint32_t share = tiles * arguments.groups.value;
    const std::uint32_t longer = split_off(share, arguments.clusters);
    next = cluster * share + min(cluster, longer);
    end = next + share + (cluster < longer ? 1 : 0);
  };
  take_share(product.tile_count);
  Round round{arguments, next, end, plane};
  cube.prefetch(round);
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if ((arguments.mode & 6) == 0) asm volatile("griddepcontrol.launch_dependents;");
#endif
  if (product.routes.tile_count != nullptr) {
    take_share(*product.routes.tile_count);
    round = {arguments, next, end, plane};
  }

  const bool is_sliced = arguments.slices.value > 1;
#pragma unroll 1
  for (std::uint32_t staged = ~0U; next < end; round = {arguments, next, end, plane}) {
    const Tile tile = tile_numbered(product, round.tile_number);
    next += round.groups;
    if (tile.matrix >= 0) {
      cube.start(round, tile, staged != round.tile_number);
      staged = round.tile_number;
#if __CUDA_ARCH__ >= 900
      if ((arguments.mode & 2) != 0 && next == end) asm volatile("griddepcontrol.launch_dependents;");
#endif
      cube.multiply<Octets>(round, tile);
    }
#if __CUDA_ARCH__ >= 900
    if ((arguments.mode & 4) != 0 && next == end) asm volatile("griddepcontrol.launch_dependents;");
#endif
    is_sliced ? synchronize_cluster() : synchronize_cube();
    cube.add_and_finish(round, tile);
    if (is_sliced) meet_cluster();
    if (next == end) break;
  }
}

}  // namespace

CUBEDOCK_KERNEL(32 * max_few_rows_planes, 1) few_rows_8(CUBEDOCK_BY_VALUE FewRowsArguments arguments) {
  multiply_few_rows<1>(arguments);
}

CUBEDOCK_KERNEL(32 * max_few_rows_planes, 1) few_rows_16(CUBEDOCK_BY_VALUE FewRowsArguments arguments) {
  multiply_few_rows<2>(arguments);
}

}  // namespace cubedock::gpu::quantized
