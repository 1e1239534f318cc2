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

/// With fewer left to load, a cube lets the next kernel start.
constexpr std::uint32_t last_chunks = 3;

CUBEDOCK_DEVICE void wait_for_the_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  hopper::wait_for_earlier_kernels();
#endif
}

CUBEDOCK_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  hopper::let_next_kernel_start();
#endif
}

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

  CUBEDOCK_DEVICE void aim(const Round& round, const Tile& tile) {
    ring_.aim(tile.matrix, round.first_group + round.group, first_chunk_ + round.chunk, round.count,
              first_chunk_, first_chunk_ + arguments_.slice_chunks.value);
    line_ = line_of(product_, tile, min(lane_index(), tile.count - 1)).in(product_.x);
  }

  /// Into the L2 cache. That is coherent, so an earlier kernel may still be writing.
  CUBEDOCK_DEVICE void prefetch([[maybe_unused]] const Round& round,
                                [[maybe_unused]] std::int32_t matrix) const {
#if __CUDA_ARCH__ >= 900
    if (lane_index() >= min(round.count, arguments_.chunks_ahead)) return;
    std::uint32_t group = round.chunk + lane_index();
    const std::uint32_t chunk = first_chunk_ + split_off(group, arguments_.slice_chunks);
    if (chunk >= product_.chunks) return;
    const std::uint32_t offset = chunk * product_.chunk_size;
    hopper::prefetch_bytes(
        weights_at(product_, matrix, round.first_group + round.group + group) + offset,
        min(product_.chunk_size, product_.group_size - offset));
#endif
  }

  /// Runs of x that a unit moves together.
  struct Runs {
    static constexpr int count = 4;
    const std::byte* sources[count];
    std::uint32_t offsets[count];  ///< In shared memory. Zero where there is nothing to move.
  };

  /// For so many of the tile's lines.
  CUBEDOCK_DEVICE Runs find_runs(std::uint32_t first, std::uint32_t lines) const {
    Runs runs;
#pragma unroll
    for (int j = 0; j < Runs::count; ++j) {
      std::uint32_t i = first + j * blockDim.x + threadIdx.x;
      const std::uint32_t run = split_off(i, arguments_.slice_runs);
      const std::uint32_t whole = slice_ * arguments_.slice_runs.value + run;
      const auto line =
          __shfl_sync(~0U, reinterpret_cast<std::uintptr_t>(line_), static_cast<int>(i));
      runs.sources[j] = i < lines && whole < product_.runs
                            ? reinterpret_cast<const std::byte*>(line) + 32 * whole
                            : nullptr;
      runs.offsets[j] = i < lines ? arguments_.x_offset + i * arguments_.x_pitch +
                                        32 * (run >> product_.run_shift)
                                  : 0;
    }
    return runs;
  }

  /// Starts the weights on their way behind the first of x, and waits for all of x.
  CUBEDOCK_DEVICE void start(Runs runs, std::uint32_t lines) {
#pragma unroll 1
    for (std::uint32_t first = 0;; runs = find_runs(first, lines)) {
      InputRun loaded[Runs::count];
#pragma unroll
      for (int j = 0; j < Runs::count; ++j) loaded[j] = InputRun::load(runs.sources[j]);
      if (first == 0) ring_.fill();
#pragma unroll
      for (int j = 0; j < Runs::count; ++j) {
        std::byte* step = shared + runs.offsets[j];
        if (runs.offsets[j] != 0) loaded[j].store(product_, threadIdx.x, step, step + 16);
      }
      first += Runs::count * blockDim.x;
      if (first >= lines * arguments_.slice_runs.value) break;
    }
    synchronize_cube();
  }

  /// A plane leaves the sums of each group in the slot that is numbered plane + group.
  template <int Octets>
  CUBEDOCK_DEVICE void multiply(const Round& round, const Tile& tile, bool is_last) {
    lead_ = is_last ? round.share - round.count : last_chunks;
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

  /// Four columns of one line, and the sums that make them up.
  struct Output {
    bool exists;
    Line line;
    std::uint32_t column;
    const f32* sums;
    std::uint32_t planes;
  };

  /// The cubes of the cluster take turns with the lines of the groups.
  CUBEDOCK_DEVICE Output find_output(const Round& round, const Tile& tile,
                                     std::uint32_t turn) const {
    constexpr unsigned quads = group_rows / 4;
    const std::uint32_t index =
        (turn * blockDim.x + threadIdx.x) / quads * arguments_.slices.value + slice_;
    if (index >= round.groups * tile.count) return {};
    const std::uint32_t group = index / tile.count, i = index % tile.count,
                        row = threadIdx.x % quads * 4;
    const std::uint32_t chunks = arguments_.slice_chunks.value,
                        first = group * chunks / round.share;
    return {true, line_of(product_, tile, i), (round.first_group + group) * group_rows + row,
            slot(first + group) + i * sum_pitch + row,
            ((group + 1) * chunks - 1) / round.share - first + 1};
  }

  CUBEDOCK_DEVICE Quad<f32> add(const Output& output) const {
    const std::uint32_t slices = arguments_.slices.value, count = output.planes * slices;
    constexpr std::uint32_t batch = 8;
    Quad<f32> sum{};
#pragma unroll 1
    for (std::uint32_t done = 0; done < count; done += batch) {
      Quad<f32> parts[batch]{};
#pragma unroll
      for (std::uint32_t j = 0; j < batch; ++j) {
        std::uint32_t plane = done + j;
        const unsigned peer = split_off(plane, arguments_.slices);
        const f32* place =
            in_cluster_peer(output.sums + plane * product_.tile_lines * sum_pitch, peer);
        if (done + j < count) parts[j] = quad_at(place);
      }
#pragma unroll
      for (const Quad<f32>& part : parts) accumulate(sum, part);
    }
    return sum;
  }

 private:
  template <class Format, class Number, int Octets>
  CUBEDOCK_DEVICE void multiply_chunk(std::uint32_t chunk, const std::uint32_t (&x)[Octets],
                                      Quad<f32> (&sums)[Octets][2]) {
    using Instruction = MatrixInstruction<Number>;
    using Own = typename Instruction::Fragment;
    constexpr unsigned depth = Format::layout.chunk_depth;
    const std::uint32_t address = from_now_on(ring_.wait<Format>());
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
    // The next kernel's prefetches then fill the pause between the two.
    if (ring_.left() + lead_ < last_chunks) let_next_kernel_start();
    ring_.advance<Format>();
  }

  CUBEDOCK_DEVICE f32* slot(std::uint32_t number) const {
    return reinterpret_cast<f32*>(shared + arguments_.sums_offset) +
           number * product_.tile_lines * sum_pitch;
  }

  const FewRowsArguments& arguments_;
  const Product& product_;
  std::uint32_t slice_, plane_, first_chunk_;
  PlaneRing ring_;
  std::uint32_t lead_ = 0;  ///< The chunks by which the plane ends ahead of the cube.
  const std::byte* line_ =
      nullptr;  ///< In x: the line of the tile that has the number of the lane.
};

template <int Octets>
CUBEDOCK_DEVICE void multiply_few_rows(const FewRowsArguments& arguments) {
  const Product& product = arguments.product;
  fetch_arguments(arguments);
  std::uint32_t cluster = blockIdx.x;
  const unsigned slice = split_off(cluster, arguments.slices);
  const unsigned plane = __shfl_sync(~0U, threadIdx.x / 32, 0);
  Cube cube{arguments, slice, plane};
  wait_for_experts(product);
  std::uint32_t share = count_tiles(product) * arguments.groups.value;
  const std::uint32_t longer = split_off(share, arguments.clusters);
  const std::uint32_t begin = cluster * share + min(cluster, longer);
  const std::uint32_t end = begin + share + (cluster < longer ? 1 : 0);

  const bool is_sliced = arguments.slices.value > 1;
#pragma unroll 1
  for (std::uint32_t next = begin, staged = ~0U; next < end;) {
    const Round round{arguments, next, end, plane};
    const Tile tile = tile_numbered(product, round.tile_number);
    if (next == begin) cube.prefetch(round, tile.matrix);
    cube.aim(round, tile);
    const std::uint32_t lines = round.tile_number != staged ? tile.count : 0;
    Cube::Runs runs = cube.find_runs(0, lines);
    Cube::Output output = cube.find_output(round, tile, 0);
    if (next == begin) wait_for_the_earlier_kernel();
    if (!arguments.defers_next) let_next_kernel_start();
    next += round.groups;
    if (tile.matrix >= 0) {
      cube.start(runs, lines);
      staged = round.tile_number;
      cube.multiply<Octets>(round, tile, next == end);
    }
    is_sliced ? synchronize_cluster() : synchronize_cube();
#pragma unroll 1
    for (std::uint32_t turn = 1; output.exists; output = cube.find_output(round, tile, turn++)) {
      finish(product, output.line, tile.matrix, output.column, cube.add(output));
    }
    if (is_sliced) meet_cluster();
  }
}

}  // namespace

CUBEDOCK_KERNEL(32 * max_few_rows_planes, 1)
few_rows_8(CUBEDOCK_BY_VALUE FewRowsArguments arguments) { multiply_few_rows<1>(arguments); }

CUBEDOCK_KERNEL(32 * max_few_rows_planes, 1)
few_rows_16(CUBEDOCK_BY_VALUE FewRowsArguments arguments) { multiply_few_rows<2>(arguments); }

}  // namespace cubedock::gpu::quantized
