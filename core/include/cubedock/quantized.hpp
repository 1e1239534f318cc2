// Matrices whose rows are blocks of a few bits a value, as the weights of language models are.
#pragma once

#include <cubedock/device.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <cstddef>
#include <optional>
#include <span>

namespace cubedock {

/// GGUF's types, and then int4 with a scale and a zero point for each 32, 64 or 128 values.
// clang-format off
enum class BlockFormat : std::uint32_t {
  Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K, MXFP4, Int4G32, Int4G64, Int4G128
};
// clang-format on

constexpr std::string_view to_string(BlockFormat format) {
  return detail::name_of(format, "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k",
                         "mxfp4", "int4_g32", "int4_g64", "int4_g128");
}

enum class Packing : std::uint32_t {
  Plain,     ///< Row after row of blocks, as in a file.
  Repacked,  ///< In the order that one device multiplies fastest. It is at most 5% larger.
};

constexpr std::string_view to_string(Packing packing) {
  return detail::name_of(packing, "plain", "repacked");
}

/// The arrays of a layer of int4 weights, of k inputs and n outputs, as its file has them.
struct Int4Arrays {
  enum class Order : std::uint32_t {
    Gptq,    ///< The weights are [k / 8, n], and each zero point is stored less 1.
    GptqV2,  ///< The same, with the zero points as they are.
    Awq,     ///< The weights are [k, n / 8].
  };

  Order order = Order::Gptq;
  std::span<const std::int32_t> weights{};
  std::span<const std::int32_t> zeros{};  ///< [groups, n / 8]
  std::span<const Float16> scales{};      ///< [groups, n]
};

constexpr std::string_view to_string(Int4Arrays::Order order) {
  return detail::name_of(order, "gptq", "gptq_v2", "awq");
}

/// It has the shape [..., n, k], and its blocks run along k. Copies and views share the memory.
class CUBEDOCK_API QuantizedTensor {
 public:
  /// A view of plain blocks. The u8 tensor has a row's bytes along its last axis, with stride 1.
  QuantizedTensor(Tensor bytes, BlockFormat format);
  /// A view of `size_for` bytes of the buffer. A repacked one's offset is a multiple of 16.
  QuantizedTensor(const Device& device, Buffer buffer, std::uint64_t offset, BlockFormat format,
                  const Shape& shape, Packing packing);

  [[nodiscard]] static std::uint64_t size_for(const Device& device, BlockFormat format,
                                              const Shape& shape, Packing packing);

  /// A new one, from the plain blocks.
  [[nodiscard]] static QuantizedTensor from_blocks(const Stream& stream,
                                                   std::span<const std::byte> blocks,
                                                   BlockFormat format, const Shape& shape,
                                                   Packing packing = Packing::Repacked);
  /// A new one of shape [n, k]. A group must have a multiple of 32 values.
  [[nodiscard]] static QuantizedTensor from_int4(const Stream& stream, const Int4Arrays& arrays,
                                                 std::uint64_t n, std::uint64_t k,
                                                 Packing packing = Packing::Repacked);

  /// Both take all the plain blocks, whatever the packing.
  void upload_blocks(const Stream& stream, std::span<const std::byte> blocks) const;
  void download_blocks(const Stream& stream, std::span<std::byte> blocks) const;
  /// The size of those.
  [[nodiscard]] std::uint64_t plain_size() const;

  [[nodiscard]] BlockFormat format() const { return format_; }
  /// It is plain also where repacking was asked for, but would pad too many rows.
  [[nodiscard]] Packing packing() const {
    return group_rows_ == 1 ? Packing::Plain : Packing::Repacked;
  }
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] bool is_transposed() const { return is_transposed_; }
  /// Its memory, as u8. The leading axes are its own.
  [[nodiscard]] const Tensor& bytes() const { return bytes_; }

  /// With the last two axes swapped, as `matmul` takes it.
  [[nodiscard]] QuantizedTensor transposed() const;
  /// Along a leading axis, or along the rows of a plain one.
  [[nodiscard]] QuantizedTensor sliced(std::size_t axis, std::uint64_t begin,
                                       std::uint64_t end) const;
  /// These two give one view of two matrices [n, k] of a buffer, so that one launch multiplies by
  /// both, or nothing where their formats or places allow none. This one has the rows of both, and
  /// needs the second to start where the first ends.
  [[nodiscard]] std::optional<QuantizedTensor> concatenated_with(const QuantizedTensor& next) const;
  /// This one is [2, n, k], and the second may lie anywhere after the first.
  [[nodiscard]] std::optional<QuantizedTensor> stacked_with(const QuantizedTensor& later) const;

 private:
  friend struct QuantizedAccess;

  Tensor bytes_;
  BlockFormat format_;
  std::uint64_t n_ = 0, k_ = 0;
  std::uint32_t group_rows_ = 1, chunk_size_ = 16;
  bool is_transposed_ = false;
};

/// The values, which are exact in f32.
[[nodiscard]] CUBEDOCK_API Tensor dequantize(const Stream& stream, const QuantizedTensor& w,
                                             DType dtype = DType::F32);
CUBEDOCK_API void dequantize_into(const Stream& stream, const Tensor& y, const QuantizedTensor& w);

/// The values of some rows: the shape of the indices takes the place of n. A negative index counts
/// from the end, and one that is out of bounds reads zeros.
[[nodiscard]] CUBEDOCK_API Tensor take_rows(const Stream& stream, const QuantizedTensor& w,
                                            const Tensor& indices, DType dtype = DType::F32);
CUBEDOCK_API void take_rows_into(const Stream& stream, const Tensor& y, const QuantizedTensor& w,
                                 const Tensor& indices);

/// To any format but Q4_K, Q5_K and Q6_K.
[[nodiscard]] CUBEDOCK_API QuantizedTensor quantize(const Stream& stream, const Tensor& x,
                                                    BlockFormat format,
                                                    Packing packing = Packing::Repacked);
/// With `rows`, each row of x goes to that row of its matrix in w. They are [m], or have all the
/// axes of x but the last, of which the leading ones broadcast. One that is negative or out of
/// bounds is dropped. Of one that is named twice, the last wins.
CUBEDOCK_API void quantize_into(const Stream& stream, const QuantizedTensor& w, const Tensor& x,
                                const Tensor& rows = {});

}  // namespace cubedock
