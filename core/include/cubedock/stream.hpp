#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/dtype.hpp>
#include <cubedock/export.hpp>
#include <cubedock/tensor.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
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

/// `read` fills their bytes. A `std::vector<bool>` has none to fill.
template <class T, class Read>
std::vector<T> read_values(std::size_t count, const Read& read) {
  std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(count);
  read(std::as_writable_bytes(std::span{values}));
  if constexpr (std::is_same_v<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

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
    return detail::read_values<T>(count_as(dtype_of<T>), [&](auto bytes) { get_into(bytes); });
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
/// queued; only downloads that give values, `synchronize` and a copy from another device wait.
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

  /// The same, converted to `dtype` as `copy` converts. The type is deduced, so that `{}` in its
  /// place is a `Lifetime`.
  template <class T>
  [[nodiscard]] Tensor upload(std::span<const T> values, const Shape& shape,
                              std::same_as<DType> auto dtype,
                              Lifetime lifetime = Lifetime::Transient) const {
    Tensor tensor = allocate(dtype, shape, lifetime);
    upload_into<T>(tensor, values);
    return tensor;
  }

  /// A `std::vector<bool>` is no span.
  template <class T, class Allocator>
    requires std::is_same_v<T, bool>
  [[nodiscard]] Tensor upload(const std::vector<T, Allocator>& values, const Shape& shape,
                              Lifetime lifetime = Lifetime::Transient) const {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    Tensor tensor = allocate(DType::Bool, shape, lifetime);
    upload_into(tensor, std::as_bytes(std::span{bytes}));
    return tensor;
  }

  /// T is the host type of the tensor's elements.
  template <class T>
  [[nodiscard]] std::vector<T> download(const Tensor& source) const {
    return detail::read_values<T>(count_as(dtype_of<T>, source),
                                  [&](auto bytes) { download_into(bytes, source); });
  }

  /// The tensor may have any type, and is converted as `copy` converts.
  template <class T>
  [[nodiscard]] std::vector<T> download_as(const Tensor& source) const {
    return detail::read_values<T>(source.element_count(), [&](auto bytes) {
      download_converted(bytes, dtype_of<T>, source);
    });
  }

  /// The values that the tensor has at this point in the stream.
  [[nodiscard]] PendingDownload download_async(const Tensor& source) const;

  /// `source` has exactly the destination's bytes. The caller may reuse it at once.
  void upload_into(const Tensor& destination, std::span<const std::byte> source) const;
  void download_into(std::span<std::byte> destination, const Tensor& source) const;
  /// With T named, as in `upload_into<float>`, the host has a value for each element, and the
  /// tensor may have any type.
  template <class T>
  void upload_into(const Tensor& destination,
                   std::span<const std::type_identity_t<T>> source) const {
    upload_converted(destination, dtype_of<T>, std::as_bytes(source));
  }
  template <class T>
  void download_into(std::span<std::type_identity_t<T>> destination, const Tensor& source) const {
    download_converted(std::as_writable_bytes(destination), dtype_of<T>, source);
  }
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
    fill_exactly(destination, static_cast<long double>(value));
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
  void fill_exactly(const Tensor& destination, long double value) const;
  void upload_converted(const Tensor& destination, DType given,
                        std::span<const std::byte> source) const;
  void download_converted(std::span<std::byte> destination, DType wanted,
                          const Tensor& source) const;

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace cubedock
