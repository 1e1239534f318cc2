#include "execution/staging_memory.hpp"

#include "execution/streams/stream_pool.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"

namespace cubedock::detail {

StagingMemory::StagingMemory(const Driver& driver)
    : storage_(driver, CUBEDOCK_MEMORY_HOST),
      memory_(driver.id + " (pinned host memory)", storage_, {.max_page_size = 32 * mib}) {}

Buffer StagingMemory::allocate(std::uint64_t size, StreamPool& streams) {
  Buffer buffer;
  try {
    buffer = memory_.allocate(size, 0);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    streams.drain_drops();
    buffer = memory_.allocate(size, 0);
  }
  Access::block(buffer)->writes.wait();  // Left by a transfer that failed or was given up.
  return buffer;
}

}  // namespace cubedock::detail
