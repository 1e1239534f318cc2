#include "execution/tensors/moves.hpp"
#include "execution/tensors/tensor_state.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/pinned.hpp>

#include <functional>

namespace cubedock {

using namespace detail;

struct detail::PinnedState {
  std::shared_ptr<DeviceContext> device;  ///< It outlives the buffer.
  Buffer buffer;
};

PinnedMemory::PinnedMemory(const Device& device, std::uint64_t size) {
  check_not_forked();
  const std::shared_ptr<DeviceContext> owner = Access::state(device);
  state_ = std::make_shared<PinnedState>(
      PinnedState{owner, size != 0 ? owner->staging.allocate(size, owner->streams) : Buffer{}});
}

std::span<std::byte> PinnedMemory::bytes() const {
  const Block* block = Access::block(held(state_)->buffer);
  if (block == nullptr) return {};
  return {block->page->memory.host_pointer + block->offset, block->requested};
}

bool PinnedMemory::contains(std::span<const std::byte> part) const {
  const std::span<const std::byte> all = bytes();
  return std::less_equal{}(all.data(), part.data()) &&
         std::less_equal{}(part.data() + part.size(), all.data() + all.size());
}

void PinnedMemory::upload_into(const Stream& stream, const Buffer& destination,
                               std::span<const std::byte> part, std::uint64_t offset) const {
  transfer(stream, destination, part, offset, true);
}

void PinnedMemory::download_into(const Stream& stream, std::span<std::byte> part,
                                 const Buffer& source, std::uint64_t offset) const {
  transfer(stream, source, part, offset, false);
}

void PinnedMemory::transfer(const Stream& stream, const Buffer& buffer,
                            std::span<const std::byte> part, std::uint64_t offset,
                            bool is_upload) const {
  const std::string_view name = is_upload ? "upload" : "download";
  StreamState& state = *Access::state(stream);
  DeviceStream& device_stream = state.device_stream(is_upload ? "an upload" : "a download");
  state.device().check_is(*held(state_)->device, "the pinned memory");
  if (part.empty()) return;
  if (!contains(part)) reject("{}: the host data does not lie within the pinned memory", name);
  const Tensor remote{buffer, {DType::U8, {part.size()}, {}, offset}};
  const View& far = view_of(remote, "the buffer");
  state.device().check_owns(far.block, "the buffer");
  View near = far;
  near.block = Access::block(state_->buffer);
  near.offset = part.data() - bytes().data();
  device_stream.finish(issue_copy(state, is_upload ? far : near, is_upload ? near : far, name));
}

}  // namespace cubedock
