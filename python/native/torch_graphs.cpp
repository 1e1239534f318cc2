#include "torch_graphs.hpp"

#include "loaded_symbol.hpp"

#include <cubedock/error.hpp>
#include <cubedock/interop.hpp>

#include <algorithm>
#include <ranges>

namespace cubedock::python {
namespace {

/// For what concerns other code's streams, and so has no call in the runtime.
template <class... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  auto* function = loaded_symbol<int(Arguments...)>("libcuda.so.1", name);
  return function != nullptr && function(arguments...) == 0;
}

bool is_capturing(void* stream) {
  int status = 0;
  return call_driver("cuStreamIsCapturing", stream, &status) && status != 0;
}

void synchronize_context(const Device& device) {
  void* context = native_device(device).device;
  const bool is_current = call_driver("cuCtxPushCurrent_v2", context);
  const bool has_finished = is_current && call_driver("cuCtxSynchronize");
  if (is_current) call_driver("cuCtxPopCurrent_v2", &context);
  if (!has_finished) throw Error{ErrorCode::DeviceLost, "cannot wait for the replays of a graph"};
}

}  // namespace

Buffer GraphPool::take(std::uint64_t size, void* stream) {
  const auto spare = free_.lower_bound({stream, size});
  if (spare != free_.end() && spare->first <= std::pair{stream, 2 * size}) {
    return std::move(free_.extract(spare).mapped());
  }
  // A graph cannot wait for work outside it, so the host does.
  Buffer buffer = idle_stream_.allocate(size);
  run_native(idle_stream_, {writes(buffer)}, [](void*) {});
  idle_stream_.create_event().wait();
  return buffer;
}

void GraphPool::give_back(Buffer buffer, void* stream) {
  const std::uint64_t size = buffer.size();
  free_.emplace(std::pair{stream, size}, std::move(buffer));
}

void GraphPool::clear() {
  if (free_.empty()) return;
  synchronize_context(device_);
  free_.clear();
}

void GraphPools::begin_capture(const Device& device, PoolId id) {
  std::shared_ptr<GraphPool>& pool = pools_[id];
  if (!pool) pool = std::make_shared<GraphPool>(device);
  ++pool->graphs;
  // PyTorch does not end a capture that has failed.
  std::erase_if(captures_, [](const auto& x) { return x.first == std::this_thread::get_id(); });
  captures_.emplace_back(std::this_thread::get_id(), id);
}

void GraphPools::end_capture(PoolId id) {
  std::erase_if(captures_, [&](const auto& capture) { return capture.second == id; });
}

void GraphPools::release(PoolId id) {
  if (const auto found = pools_.find(id); found != pools_.end()) --found->second->graphs;
}

std::shared_ptr<GraphPool> GraphPools::pool_of(void* stream) const {
  if (captures_.empty() || !is_capturing(stream)) return nullptr;
  // A backward pass allocates on a thread of its own.
  const auto own = std::ranges::find(captures_, std::this_thread::get_id(),
                                     &decltype(captures_)::value_type::first);
  return pools_.at((own != captures_.end() ? *own : captures_.back()).second);
}

void GraphPools::trim() {
  if (has_captures()) return;
  for (const auto& pool : pools_ | std::views::values) {
    if (pool->graphs <= 0) pool->clear();
  }
  // A tensor that outlives its graph shares the pool.
  std::erase_if(pools_,
                [](const auto& x) { return x.second->graphs <= 0 && x.second.use_count() == 1; });
}

}  // namespace cubedock::python
