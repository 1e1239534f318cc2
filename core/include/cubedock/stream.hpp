#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/dtype.hpp>
#include <cubedock/export.hpp>
#include <cubedock/tensor.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace cubedock {

class Device;

namespace detail {
class DownloadState;
struct EventState;
struct GraphState;
class StreamState;
struct TimestampState;
}  // namespace detail

/// A point in a stream.
class CUBEDOCK_API Event {
 public:
  [[nodiscard]] bool reached() const;
  /// Blocks the calling thread.
  void wait() const;

 private:
  friend detail::Access;
  explicit Event(std::shared_ptr<detail::EventState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::EventState> state_;
};

/// A reading of the device's clock at a point in a stream.
class CUBEDOCK_API Timestamp {
 public:
  /// Blocks until both are reached.
  [[nodiscard]] double seconds_since(const Timestamp& start) const;

 private:
  friend detail::Access;
  explicit Timestamp(std::shared_ptr<detail::TimestampState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::TimestampState> state_;
};

/// A tensor's values on their way to the host. It holds pinned memory of their size.
class CUBEDOCK_API PendingDownload {
 public:
  [[nodiscard]] bool ready() const;
  /// Blocks until it is ready.
  void wait() const;

  /// These two wait, and are otherwise like a stream's `download_into` and `download`.
  void get_into(std::span<std::byte> destination) const;
  template <class T>
  [[nodiscard]] std::vector<T> get() const {
    std::vector<T> values(count_as(dtype_of<T>));
    get_into(std::as_writable_bytes(std::span{values}));
    return values;
  }

 private:
  friend detail::Access;
  explicit PendingDownload(std::shared_ptr<detail::DownloadState> state)
      : state_(std::move(state)) {}
  [[nodiscard]] std::uint64_t count_as(DType dtype) const;

  std::shared_ptr<detail::DownloadState> state_;
};

/// Commands from `Device::record`. It keeps their buffers, scratch memory and kernels alive.
class Graph {
 private:
  friend detail::Access;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_(std::move(state)) {}
  std::shared_ptr<detail::GraphState> state_;
};

/// A queue of commands that run in order. Any thread may use it. Commands return once they are
/// queued; only `download`, `download_into`, `synchronize` and a copy from another device wait.
///
/// Commands on different streams that touch one buffer run in the order in which they were issued,
/// unless both only read it. Host data is always dense and row-major.
class CUBEDOCK_API Stream {
 public:
  [[nodiscard]] Device device() const;

  /// The contents are arbitrary. Any stream of the device may use the result.
  [[nodiscard]] Buffer allocate(std::uint64_t size, Lifetime lifetime = Lifetime::Transient) const;
  /// Row-major with no padding, unless `memory.layout` is `pitched`.
  [[nodiscard]] Tensor allocate(DType dtype, const Shape& shape,
                                Lifetime lifetime = Lifetime::Transient) const;

  /// A new tensor that holds `values`. The caller may reuse them at once.
  template <class T>
  [[nodiscard]] Tensor upload(std::span<const T> values, const Shape& shape,
                              Lifetime lifetime = Lifetime::Transient) const {
    Tensor tensor = allocate(dtype_of<T>, shape, lifetime);
    upload_into(tensor, std::as_bytes(values));
    return tensor;
  }

  /// T is the host type of the tensor's elements.
  template <class T>
  [[nodiscard]] std::vector<T> download(const Tensor& source) const {
    std::vector<T> values(count_as(dtype_of<T>, source));
    download_into(std::as_writable_bytes(std::span{values}), source);
    return values;
  }

  /// The values that the tensor has at this point in the stream.
  [[nodiscard]] PendingDownload download_async(const Tensor& source) const;

  /// `source` has exactly the destination's bytes. The caller may reuse it at once.
  void upload_into(const Tensor& destination, std::span<const std::byte> source) const;
  void download_into(std::span<std::byte> destination, const Tensor& source) const;
  /// These two cover as many bytes as the host side has, from `offset` in the buffer.
  void upload_into(const Buffer& destination, std::span<const std::byte> source,
                   std::uint64_t offset = 0) const;
  void download_into(std::span<std::byte> destination, const Buffer& source,
                     std::uint64_t offset = 0) const;

  /// Broadcasts the source to the destination's shape, and converts as `element_cast` does. The
  /// source may be on any device of any backend.
  void copy(const Tensor& destination, const Tensor& source) const;
  /// The tensor itself if it is row-major with no padding, or else a copy that is.
  [[nodiscard]] Tensor contiguous(const Tensor& source) const;
  /// Converts the value as `element_cast` does.
  void fill(const Tensor& destination, double value) const;
  template <detail::WiderThanDouble Wide>
  void fill(const Tensor& destination, Wide value) const {
    const bool is_f64 = destination && destination.dtype() == DType::F64;
    fill(destination, is_f64 ? static_cast<double>(value) : detail::round_to_odd(value));
  }
  void replay(const Graph& graph) const;

  [[nodiscard]] Event create_event() const;
  [[nodiscard]] Timestamp create_timestamp() const;
  /// Holds back this stream's later commands, not the calling thread.
  void wait(const Event& event) const;
  void synchronize() const;

 private:
  friend detail::Access;
  explicit Stream(std::shared_ptr<detail::StreamState> state) : state_(std::move(state)) {}
  static std::uint64_t count_as(DType dtype, const Tensor& tensor);

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace cubedock
