// A plane's share of a tile on KHR cooperative matrices: a partition of fragments. Where the tile
// is too small to occupy all planes, planes_k of them share a partition and take turns along K.

#define Left coopmat<Input, gl_ScopeSubgroup, fragment_m, fragment_k, gl_MatrixUseA>
#define Right coopmat<Input, gl_ScopeSubgroup, fragment_k, fragment_n, gl_MatrixUseB>
#define Sums coopmat<Sum, gl_ScopeSubgroup, fragment_m, fragment_n, gl_MatrixUseAccumulator>

const uint planes_m = tile_m / fragment_m / partition_m;
const uint planes_n = tile_n / fragment_n / partition_n;
const uint slices = tile_k / fragment_k / planes_k;

const int row_major = gl_CooperativeMatrixLayoutRowMajor;
const int column_major = gl_CooperativeMatrixLayoutColumnMajor;

// The operands' stages, and after the last step the sums.
shared uvec4 staged[shared_length];

Sums sums[partition_m][partition_n];

uint plane_row() { return gl_SubgroupID % planes_m; }
uint plane_column() { return gl_SubgroupID / planes_m % planes_n; }
uint plane_depth() { return planes_k == 1 ? 0 : gl_SubgroupID / (planes_m * planes_n); }

void clear_sums() {
  [[unroll]] for (uint i = 0; i < partition_m; ++i) {
    [[unroll]] for (uint j = 0; j < partition_n; ++j) sums[i][j] = Sums(0);
  }
}

// Which unit holds which element of a fragment is not specified, so the sums leave through shared
// memory, in strips: as many rows of fragments from every plane as it has room for.
const uint plane_rows = strip_fragments * fragment_m;
const uint strip_rows = planes_m * plane_rows;
const uint strip_pitch = tile_n / 4 + 2;

Quad strip_quad(uint row, uint quad) {
  Quad total;
  [[unroll]] for (uint depth = 0; depth < planes_k; ++depth) {
    const uvec4 bits = staged[(depth * strip_rows + row) * strip_pitch + quad];
#if defined(SUM_I32)
    const Quad part = Quad(bits);
#else
    const Quad part = uintBitsToFloat(bits);
#endif
    total = depth == 0 ? part : total + part;
  }
  return total;
}

uint row_of(Block block, uint strip, uint line) {
  const uint plane = line / plane_rows;
  return block.row + plane * partition_m * fragment_m + strip * plane_rows + line % plane_rows;
}

// The common case has no branch, and reads all of C before it writes any of D.
const uint quads_per_row = tile_n / 4;
const uint quads_per_unit = strip_rows * quads_per_row / units;
const bool shares_evenly = quads_per_unit * units == strip_rows * quads_per_row;

void store_whole_strip(Block block, uint strip) {
  Quad values[quads_per_unit + 1];
  [[unroll]] for (uint i = 0; i < 2 * quads_per_unit; ++i) {
    const uint own = i % (shares_evenly ? quads_per_unit : 1);
    const uint index = own * units + gl_LocalInvocationIndex;
    const uint line = index / quads_per_row, quad = index % quads_per_row;
    const uint row = row_of(block, strip, line), column = block.column + 4 * quad;
    if (i == own) {
      values[own] = finish_quad(block.output_batch, row, column, strip_quad(line, quad));
    } else {
      write_quad(block.output_batch, row, column, values[own]);
    }
  }
}

// Neighbouring units store neighbouring quads, or single elements where D is not aligned.
void store_strip(Block block, uint strip) {
  const uint width = d_aligned ? 4 : 1, per_row = tile_n / width;
  [[dont_unroll]] for (uint i = gl_LocalInvocationIndex; i < strip_rows * per_row; i += units) {
    const uint line = i / per_row, column = i % per_row * width;
    const uint row = row_of(block, strip, line);
    const Quad quad = strip_quad(line, column / 4);
    if (d_aligned) store_quad(block.output_batch, row, block.column + column, quad);
    else store_element(block.output_batch, row, block.column + column, quad[column % 4]);
  }
}

// The loop stays rolled, so that the epilogue is compiled once.
void store_block(Block block) {
  const uint first = (plane_depth() * strip_rows + plane_row() * plane_rows) * strip_pitch +
                     plane_column() * partition_n * fragment_n / 4;
  [[dont_unroll]] for (uint strip = 0; strip < partition_m / strip_fragments; ++strip) {
    barrier();
    [[unroll]] for (uint i = 0; i < partition_m; ++i) {
      if (i / strip_fragments != strip) continue;
      const uint row = first + i % strip_fragments * fragment_m * strip_pitch;
      [[unroll]] for (uint j = 0; j < partition_n; ++j) {
        coopMatStore(sums[i][j], staged, row + j * fragment_n / 4, strip_pitch, row_major);
      }
    }
    barrier();
    if (d_aligned && shares_evenly && is_whole(block)) store_whole_strip(block, strip);
    else store_strip(block, strip);
  }
}
