// The kernels that may come before and after the one that attends.
#include "kernels/attention/merge.cuh"

namespace cubedock::gpu::attention {
namespace {

/// `operand` counts q, k and v. Keys past a sequence's length are left out.
CUBEDOCK_DEVICE void convert(const PrepareArguments& call, unsigned operand, unsigned cube) {
  const Conversion& conversion = call.conversions[operand];
  const Lines& from = operand == 0 ? call.q : operand == 1 ? call.k : call.v;
  Chunk chunks[converted_chunks];
  std::byte* places[converted_chunks]{};
#pragma unroll
  for (unsigned i = 0; i < converted_chunks; ++i) {
    unsigned index = (cube * converted_chunks + i) * helper_units + threadIdx.x;
    if (index >= conversion.count) break;
    const int column = chunk_length * split_off(index, conversion.chunks);
    const unsigned position = split_off(index, conversion.length);
    const unsigned head = split_off(index, conversion.heads), batch = index;
    const int length = operand == 0 ? call.queries : length_of(call, batch);
    if (static_cast<int>(position) >= length) continue;
    std::byte* const line = operand == 0
                                ? from.at(batch, head, position)
                                : line_in(from, find_slot(call, batch, length, position), head);
    chunks[i] = read_chunk(line, from.dtype, column);
    places[i] = conversion.to.at(batch, head, position) + sizeof(f16) * column;
  }
#pragma unroll
  for (unsigned i = 0; i < converted_chunks; ++i) {
    if (places[i] == nullptr) continue;
    write_quad(places[i], conversion.to.dtype, 0, chunks[i].values);
    write_quad(places[i], conversion.to.dtype, 4, chunks[i].values + 4);
  }
}

/// Each unit takes a key.
CUBEDOCK_DEVICE void survey(const PrepareArguments& call, unsigned index) {
  const Schedule& schedule = call.schedule;
  const unsigned step = split_off(index, call.surveyed_steps);
  const unsigned query_tile = split_off(index, call.surveyed_query_tiles);
  const unsigned head_tile = split_off(index, call.surveyed_head_tiles), batch = index;
  const int first_query = query_tile * schedule.tile_queries, first_key = step * call.step_keys;
  const int queries =
      call.mask.stride == 0 ? 1 : min(schedule.tile_queries, call.queries - first_query);
  const unsigned heads = call.mask.head_stride == 0 ? 1 : schedule.tile_heads.value;
  const int keys = min(call.step_keys, call.capacity - first_key);

  Sighting seen;
#pragma unroll 1
  for (unsigned head = 0; head < heads; ++head) {
    std::byte* const corner =
        call.mask.at(batch, head_tile * schedule.tile_heads.value + head, first_query);
    with_elements(corner, call.mask.dtype, [&]<class T>(const T* elements) {
      const std::uint64_t pitch = call.mask.stride / sizeof(T);
#pragma unroll 1
      for (int key = unit_index(); key < keys; key += helper_units) {
#pragma unroll 16
        for (int query = 0; query < queries; ++query) {
          seen.add(addend_of(elements[query * pitch + first_key + key]));
        }
      }
    });
  }
  const Cover cover = Sighting::cover(__syncthreads_or(seen.shows), __syncthreads_or(seen.changes));
  if (threadIdx.x == 0) as<Cover>(call.survey.at(batch, head_tile, query_tile) + step) = cover;
}

}  // namespace

CUBEDOCK_KERNEL(helper_units, 1) prepare(CUBEDOCK_BY_VALUE PrepareArguments call) {
  wait_for_earlier_kernels();
  unsigned cube = blockIdx.x, operand = 0;
  while (operand < 3 && cube >= call.conversions[operand].cubes) {
    cube -= call.conversions[operand++].cubes;
  }
  operand < 3 ? convert(call, operand, cube) : survey(call, cube);
}

CUBEDOCK_KERNEL(helper_units, 4) merge(CUBEDOCK_BY_VALUE MergeArguments call) {
#if __CUDA_ARCH__ >= 900
  // This is brief, so what follows may as well start while the parts are still being summed.
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const unsigned task = (blockIdx.x * helper_units + threadIdx.x) / 32;
  unsigned index = task;
  Merger merger{call, call.team, split_off(index, call.slices)};
  const int query = split_off(index, call.query_count);
  const unsigned head = split_off(index, call.head_count);
  const Row row{index, head, query};
  const float* const parts = &as<float>(stored_part(call, row, 0));
  wait_for_earlier_kernels();
  if (task >= call.tasks) return;
  merger.merge(call.stored_parts,
               [&](unsigned part) { return parts + part * part_pitch(call.value_size); });
  merger.write_result(row);
}

}  // namespace cubedock::gpu::attention
