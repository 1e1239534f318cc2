#include "torch_allocator.hpp"

#include "loaded_symbol.hpp"

#include <cubedock/error.hpp>
#include <cubedock/interop.hpp>

#include <cxxabi.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <typeinfo>
#include <unordered_map>
#include <utility>
#include <vector>

namespace cubedock::python {
namespace {

/// The runtime does not see PyTorch's kernels. Each buffer is therefore touched on its stream when
/// it is allocated, which waits for the memory's last user, and again when it is freed, which
/// stands for all that PyTorch queued in between.
///
/// A stream that is being captured must get no fence. So it is never touched, and all its earlier
/// touches have their fence by then.
class TorchAllocator {
 public:
  TorchAllocator(Runtime runtime, std::string backend)
      : runtime_(std::move(runtime)), backend_(std::move(backend)) {}

  void* allocate(std::size_t size, int device, void* stream) {
    if (size == 0) return nullptr;
    const std::scoped_lock lock{mutex_};
    std::erase_if(held_, [](const Held& held) { return held.event.reached(); });
    Allocation allocation{.device = device, .stream = stream, .pool = graphs_.pool_of(stream)};
    if (!allocation.pool) free_postponed();
    try {
      fill_in(allocation, size);
    } catch (const Error& refusal) {
      if (refusal.code() != ErrorCode::OutOfMemory) throw;
      release_held();
      fill_in(allocation, size);
    }
    void* pointer = native_buffer(allocation.buffer).pointer;
    live_.try_emplace(pointer, std::move(allocation));
    return pointer;
  }

  void free(void* pointer) {
    const std::scoped_lock lock{mutex_};
    const auto found = live_.find(pointer);
    if (found == live_.end()) return;
    if (!try_free(found->second)) postponed_.push_back(found->second);
    live_.erase(found);
  }

  void record_stream(void* pointer, void* stream) {
    const std::scoped_lock lock{mutex_};
    const auto found = live_.find(pointer);
    if (found == live_.end()) return;  // Memory that came through DLPack, for one.
    Allocation& allocation = found->second;
    if (stream != allocation.stream && std::ranges::count(allocation.other_streams, stream) == 0) {
      allocation.other_streams.push_back(stream);
    }
  }

  void empty_cache() {
    const std::scoped_lock lock{mutex_};
    free_postponed();
    release_held();
    for (const auto& [ordinal, device] : devices_) device.trim();
  }

  void begin_capture(int device, PoolId pool) {
    if (backend_ != "cuda") {
      throw Error{ErrorCode::Unsupported, "on hip, graphs need PyTorch's own allocator"};
    }
    const std::scoped_lock lock{mutex_};
    for (const auto& [key, stream] : streams_) {
      if (!graphs_.pool_of(key.second)) stream.synchronize();
    }
    graphs_.begin_capture(device_at(device), pool);
  }

  void tell_graphs(void (GraphPools::*news)(PoolId), PoolId pool) {
    const std::scoped_lock lock{mutex_};
    (graphs_.*news)(pool);
  }

 private:
  struct Allocation {
    Buffer buffer{};
    int device;
    void* stream;
    std::vector<void*> other_streams{};
    std::shared_ptr<GraphPool> pool;  ///< If it was made during a capture.
  };

  /// A freed buffer that another stream uses until an event.
  struct Held {
    Buffer buffer;
    Event event;
  };

  const Device& device_at(int ordinal) {
    const auto found = devices_.find(ordinal);
    if (found != devices_.end()) return found->second;
    return devices_.emplace(ordinal, runtime_.device(backend_ + ":" + std::to_string(ordinal)))
        .first->second;
  }

  /// PyTorch never destroys its streams, so they are wrapped for good.
  const Stream& stream_of(int device, void* native) {
    const auto found = streams_.find({device, native});
    if (found != streams_.end()) return found->second;
    return streams_.try_emplace({device, native}, wrap_stream(device_at(device), native))
        .first->second;
  }

  void fill_in(Allocation& allocation, std::size_t size) {
    if (allocation.pool) {
      allocation.buffer = allocation.pool->take(size, allocation.stream);
      return;
    }
    const Stream& stream = stream_of(allocation.device, allocation.stream);
    allocation.buffer = stream.allocate(size);
    touch(stream, allocation.buffer);
  }

  /// False while one of its streams is being captured.
  bool try_free(const Allocation& freed) {
    if (freed.pool) {
      freed.pool->give_back(freed.buffer, freed.other_streams.empty() ? freed.stream : nullptr);
      return true;
    }
    const auto is_captured = [&](void* stream) { return graphs_.pool_of(stream) != nullptr; };
    if (is_captured(freed.stream) || std::ranges::any_of(freed.other_streams, is_captured))
      return false;
    touch(stream_of(freed.device, freed.stream), freed.buffer);
    // Touching it on those streams too would make them wait for one another.
    for (void* other : freed.other_streams) {
      held_.push_back({freed.buffer, stream_of(freed.device, other).create_event()});
    }
    return true;
  }

  void free_postponed() {
    std::erase_if(postponed_, [&](const Allocation& freed) { return try_free(freed); });
  }

  void release_held() {
    for (; !held_.empty(); held_.pop_back()) held_.back().event.wait();
    graphs_.trim();
  }

  void touch(const Stream& stream, const Buffer& buffer) {
    run_native(stream, {writes(buffer)}, [](void*) {});
    if (graphs_.has_captures()) static_cast<void>(stream.create_event());  // It may yet join one.
  }

  Runtime runtime_;
  std::string backend_;
  std::mutex mutex_;
  std::map<int, Device> devices_;
  std::map<std::pair<int, void*>, Stream> streams_;
  std::unordered_map<void*, Allocation> live_;
  std::vector<Held> held_;
  std::vector<Allocation> postponed_;
  GraphPools graphs_;
};

/// It is never destroyed, as PyTorch frees memory from static destructors.
TorchAllocator& allocator(const Runtime* runtime = nullptr, const std::string* backend = nullptr) {
  static auto* const instance = new TorchAllocator{*runtime, *backend};
  return *instance;
}

/// PyTorch's interface for allocators has no way to report this but its own exception, a
/// `c10::OutOfMemoryError`, which adds nothing to `c10::Error`. Returns if that cannot be made.
void throw_as_torch_would(const char* message) {
  struct SourceLocation {
    const char* function;
    const char* file;
    std::uint32_t line;
  };
  constexpr const char* library = "libtorch_python.so";
  constexpr std::size_t ample_size = 4096;
  auto* type = loaded_symbol<std::type_info>(library, "_ZTIN3c1016OutOfMemoryErrorE");
  auto* construct = loaded_symbol<void(void*, SourceLocation, std::string)>(
      library,
      "_ZN3c105ErrorC1ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
  if (type == nullptr || construct == nullptr) return;
  void* error = abi::__cxa_allocate_exception(ample_size);
  construct(error, {"cubedock_torch_allocate", "cubedock", 0}, message);
  abi::__cxa_throw(error, type,
                   [](void* made) { static_cast<std::exception*>(made)->~exception(); });
}

}  // namespace

void start_torch_allocator(const Runtime& runtime, const std::string& backend) {
  allocator(&runtime, &backend);
}

}  // namespace cubedock::python

using cubedock::python::allocator;
using cubedock::python::GraphPools;
using cubedock::python::PoolId;

void* cubedock_torch_allocate(std::size_t size, int device, void* stream) {
  try {
    return allocator().allocate(size, device, stream);
  } catch (const cubedock::Error& refusal) {
    if (refusal.code() == cubedock::ErrorCode::OutOfMemory)
      cubedock::python::throw_as_torch_would(refusal.what());
    throw;
  }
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

void cubedock_torch_begin_capture(int device, PoolId pool) {
  allocator().begin_capture(device, pool);
}

void cubedock_torch_end_capture(int, PoolId pool) {
  allocator().tell_graphs(&GraphPools::end_capture, pool);
}

void cubedock_torch_release_pool(int, PoolId pool) {
  allocator().tell_graphs(&GraphPools::release, pool);
}
