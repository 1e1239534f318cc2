// Stores the sums of `streamed` straight from their fragments.
//
// A unit holds two neighbouring columns of each fragment. So fragments come in groups that
// interleave their columns, and a unit's share of a group is a piece of up to 16 bytes of a row.

const uint largest_group = 8 / output_size;

// Of the group that a fragment is in. Those at the end may be smaller.
uint group_size(const uint j) {
  if (j < partition_n / largest_group * largest_group) return largest_group;
  return j < partition_n / 2 * 2 ? 2 : 1;
}

// The column of the tile that a line of one of this plane's fragments of B stands for.
uint column_of(const uint j, uint line) {
  if (!stores_directly) return (plane_column() * partition_n + j) * fragment_n + line;
  const uint size = group_size(j), first = j / size * size;
  return (first * planes_n + plane_column() * size) * fragment_n +
         (line / 2 * size + j - first) * 2 + line % 2;
}

// The group starts at sums[i][j]. `at` is 0 for a unit's upper row, and 2 for its lower.
void store_piece(Block block, uint row, uint64_t row_address, const uint i, const uint j,
                 const uint at) {
  const uint size = group_size(j), column = block.column + column_of(j, 2 * own_pair());
  if (row >= arguments.m || column >= arguments.n) return;
  vec2 values[4];
  uvec4 words;
  [[unroll]] for (uint p = 0; p < 4; ++p) {
    if (p >= size) continue;
    [[unroll]] for (uint e = 0; e < 2; ++e) {
      const float sum = sums[i][(j + p) % partition_n][at + e];
      values[p][e] = finish(block.output_batch, row, column + 2 * p + e, sum);
    }
    words[p] = encode_pair(output_type, values[p].x, values[p].y);
  }
  if (output_size == 4) words = floatBitsToUint(vec4(values[0], values[size - 1]));
  const uint64_t address = row_address + uint64_t(column) * output_size;
  const uint bytes = 2 * size * output_size;
  if (bytes == 16) Bytes16(address).bits = words;
  if (bytes == 8) Bytes8(address).bits = words.xy;
  if (bytes == 4) Bytes4(address).bits = words.x;
}

// Of the planes that share out K, one owns each group, and the others send it their sums.
uint owner_of(const uint i, const uint j) {
  return (i + j / largest_group * partition_m) % planes_k;
}

uint inbox(const uint i, const uint j, uint sender) {
  const uint fragment = (i % strip_fragments * (planes_k - 1) + sender) * partition_n + j;
  return (fragment * planes_n + plane_column()) * 32 + gl_SubgroupInvocationID;
}

void send_strip(const uint strip) {
  barrier();
  [[unroll]] for (uint i = 0; i < partition_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      if (i / strip_fragments != strip || owner_of(i, j) == plane_depth()) continue;
      const uint sender = (plane_depth() + planes_k - 1 - owner_of(i, j)) % planes_k;
      staged[inbox(i, j, sender)] =
          floatBitsToUint(vec4(sums[i][j][0], sums[i][j][1], sums[i][j][2], sums[i][j][3]));
    }
  }
  barrier();
}

void receive_group(const uint i, const uint j) {
  [[unroll]] for (uint p = 0; p < 4; ++p) {
    if (p >= group_size(j)) continue;
    [[unroll]] for (uint sender = 0; sender < planes_k - 1; ++sender) {
      const vec4 part = uintBitsToFloat(staged[inbox(i, j + p, sender)]);
      [[unroll]] for (uint e = 0; e < 4; ++e) sums[i][(j + p) % partition_n][e] += part[e];
    }
  }
}

void store_strip_directly(Block block, const uint strip) {
  const uint row = block.row + own_line();
  const uint64_t address = element_address(D, block.output_batch, row, 0);
  const uint64_t eight_rows = wide_stride(arguments.d.row_stride, d_row_high) * 8 * output_size;
  if (planes_k > 1) send_strip(strip);
  [[unroll]] for (uint i = 0; i < partition_m; ++i) {
    if (i / strip_fragments != strip) continue;
    [[unroll]] for (uint j = 0; j < partition_n; ++j) {
      if (j % group_size(j) != 0 || owner_of(i, j) != plane_depth()) continue;
      if (planes_k > 1) receive_group(i, j);
      store_piece(block, row + 16 * i, address + 2 * i * eight_rows, i, j, 0);
      store_piece(block, row + 16 * i + 8, address + (2 * i + 1) * eight_rows, i, j, 2);
    }
  }
}

// There are two strips at most.
void store_directly(Block block) {
  store_strip_directly(block, 0);
  if (strip_fragments < partition_m) store_strip_directly(block, 1);
}
