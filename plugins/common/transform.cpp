#include "common/stream.hpp"

namespace cubedock::gpu {

void Stream::transform(const sdk::Transform& transform) { sdk::Stream::transform(transform); }

}  // namespace cubedock::gpu
