// Copies of 16 bytes into shared memory, which a unit starts and a barrier waits for.
#pragma once

#include "kernels/platform.cuh"

#include <cstddef>

namespace cubedock::gpu::quantized {

/// One that does not exist arrives as zeros.
CUBEDOCK_DEVICE void copy_piece(std::uint32_t to, const std::byte* from, bool exists = true) {
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(exists ? 16 : 0));
}

/// Counts as one arrival, once this unit's copies are in.
CUBEDOCK_DEVICE void arrive_after_pieces(std::uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

}  // namespace cubedock::gpu::quantized
