// Scaled dot-product attention, for prompts and for decoding.
#pragma once

#include <cubedock/quantized.hpp>
#include <cubedock/stream.hpp>

#include <optional>
#include <variant>

namespace cubedock {

/// Keys or values. Quantised ones are Q8_0, and plain.
using AttentionCache = std::variant<Tensor, QuantizedTensor>;

/// The last query of a sequence has the position of its last key, and the others come before it.
struct AttentionOptions {
  bool causal = false;  ///< A query sees no key after its own position.
  /// It broadcasts to [batch, heads, queries, keys]. A bool is true for a key that is seen. A float
  /// is added to the score, after `softcap`.
  Tensor mask{};
  std::optional<double> scale{};  ///< Of the scores. By default it is 1 / sqrt(size).
  /// A query sees only keys that are fewer than so many positions from its own.
  std::optional<std::uint64_t> window{};
  std::optional<double> softcap{};  ///< A scaled score x becomes softcap * tanh(x / softcap).
  Tensor sinks{};                   ///< [heads]: the score of one more key, whose value is zero.
  /// [batch] integers: how many of its keys each sequence has. They are clamped to what there is.
  Tensor kv_lengths{};
  /// [batch, pages of a sequence] integers. With it, k and v are [pages, kv_heads, page_size,
  /// size]. A page that does not exist holds zeros.
  Tensor block_table{};
};

/// softmax(scale * q kᵀ) v, for q of [batch, heads, queries, size], k of [batch, kv_heads, keys,
/// size] and v of [batch, kv_heads, keys, value_size]. Each is f32, f16 or bf16, with a size up to
/// 256. Neighbouring heads of q share one of k and v. A query that sees no key gives zeros.
[[nodiscard]] CUBEDOCK_API Tensor attention(const Stream& stream, const Tensor& q,
                                            const AttentionCache& k, const AttentionCache& v,
                                            const AttentionOptions& options = {});
CUBEDOCK_API void attention_into(const Stream& stream, const Tensor& y, const Tensor& q,
                                 const AttentionCache& k, const AttentionCache& v,
                                 const AttentionOptions& options = {});

}  // namespace cubedock
