#include "torch_allocator.hpp"

#include <cubedock/error.hpp>
#include <cubedock/interop.hpp>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace cubedock::python {
namespace {

/// The runtime does not see PyTorch's kernels. Each buffer is therefore touched on its stream when
/// it is allocated, which waits for the memory's last user, and again when it is freed, which
/// stands for all that PyTorch queued in between.
class TorchAllocator {
 public:
  TorchAllocator(Runtime runtime, std::string backend)
      : runtime_(std::move(runtime)), backend_(std::move(backend)) {}

  void* allocate(std::size_t size, int device, void* native_stream) {
    if (size == 0) return nullptr;
    const std::scoped_lock lock{mutex_};
    std::erase_if(held_, [](const Held& held) { return held.event.reached(); });
    const Stream& stream = stream_of(device, native_stream);
    Buffer buffer = allocate_or_wait(stream, size);
    touch(stream, buffer);
    void* pointer = native_buffer(buffer).pointer;
    live_.try_emplace(pointer, Allocation{std::move(buffer), device, &stream});
    return pointer;
  }

  void free(void* pointer) {
    const std::scoped_lock lock{mutex_};
    const auto found = live_.find(pointer);
    if (found == live_.end()) return;
    const Allocation& allocation = found->second;
    touch(*allocation.stream, allocation.buffer);
    // Touching it on those streams too would make them wait for one another.
    for (const Stream* other : allocation.other_streams) {
      held_.push_back({allocation.buffer, other->create_event()});
    }
    live_.erase(found);
  }

  void record_stream(void* pointer, void* native_stream) {
    const std::scoped_lock lock{mutex_};
    const auto found = live_.find(pointer);
    if (found == live_.end()) return;  // Memory that came through DLPack, for one.
    Allocation& allocation = found->second;
    const Stream* stream = &stream_of(allocation.device, native_stream);
    if (stream != allocation.stream && std::ranges::count(allocation.other_streams, stream) == 0) {
      allocation.other_streams.push_back(stream);
    }
  }

  void empty_cache() {
    const std::scoped_lock lock{mutex_};
    release_held();
    std::optional<int> last;
    for (const auto& [key, stream] : streams_) {
      if (std::exchange(last, key.first) != key.first) stream.device().trim();
    }
  }

 private:
  struct Allocation {
    Buffer buffer;
    int device;
    const Stream* stream;
    std::vector<const Stream*> other_streams{};
  };

  /// A freed buffer that another stream uses until an event.
  struct Held {
    Buffer buffer;
    Event event;
  };

  /// PyTorch never destroys its streams, so they are wrapped for good.
  const Stream& stream_of(int device, void* native) {
    const auto found = streams_.find({device, native});
    if (found != streams_.end()) return found->second;
    const Device owner = runtime_.device(backend_ + ":" + std::to_string(device));
    return streams_.try_emplace({device, native}, wrap_stream(owner, native)).first->second;
  }

  Buffer allocate_or_wait(const Stream& stream, std::size_t size) {
    try {
      return stream.allocate(size);
    } catch (const Error& refusal) {
      if (refusal.code() != ErrorCode::OutOfMemory || held_.empty()) throw;
    }
    release_held();
    return stream.allocate(size);
  }

  void release_held() {
    for (; !held_.empty(); held_.pop_back()) held_.back().event.wait();
  }

  void touch(const Stream& stream, const Buffer& buffer) {
    run_native(stream, {writes(buffer)}, [](void*) {});
  }

  Runtime runtime_;
  std::string backend_;
  std::mutex mutex_;
  std::map<std::pair<int, void*>, Stream> streams_;
  std::unordered_map<void*, Allocation> live_;
  std::vector<Held> held_;
};

/// It is never destroyed, as PyTorch frees memory from static destructors.
TorchAllocator& allocator(const Runtime* runtime = nullptr, const std::string* backend = nullptr) {
  static auto* const instance = new TorchAllocator{*runtime, *backend};
  return *instance;
}

}  // namespace

void start_torch_allocator(const Runtime& runtime, const std::string& backend) {
  allocator(&runtime, &backend);
}

}  // namespace cubedock::python

using cubedock::python::allocator;

void* cubedock_torch_allocate(std::size_t size, int device, void* stream) {
  return allocator().allocate(size, device, stream);
}

void cubedock_torch_free(void* pointer, std::size_t, int, void*) noexcept {
  try {
    allocator().free(pointer);
  } catch (const std::exception&) {
    // The device is lost, or the process is forked or ending. The memory stays allocated.
  }
}

void cubedock_torch_record_stream(void* pointer, void* stream) {
  allocator().record_stream(pointer, stream);
}

void cubedock_torch_empty_cache() { allocator().empty_cache(); }

void cubedock_torch_refuse_capture() {
  throw cubedock::Error(cubedock::ErrorCode::Unsupported,
                        "CUDA graphs and memory pools need PyTorch's own allocator, and this "
                        "process uses cubedock's");
}
