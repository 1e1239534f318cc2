// One launch that adds a bias to heads, normalises them, turns them and stores them in a cache.
#pragma once

#include <cubedock/stream.hpp>

#include <optional>
#include <span>

namespace cubedock::ggml {

/// For q, k and v.
inline constexpr std::size_t most_head_sets = 3;

/// All have the same sequences, tokens and size. Each tensor but x and y may be absent.
struct HeadSet {
  Tensor x, y;                 ///< [sequences, tokens, heads, size]. y may be exactly x.
  Tensor bias{};               ///< [heads, size]
  std::optional<float> eps{};  ///< Of an RMS norm.
  Tensor weight{};             ///< [size], after the norm.
  bool is_turned = false;
  bool saturates = false;  ///< At the largest f16.
  Tensor rows{};           ///< [tokens]: where each goes along y's second axis.
};

/// ggml's rotary embedding, with YaRN.
struct Rotation {
  Tensor positions;  ///< [tokens]
  Tensor divisors;   ///< Of each pair's frequency. It may be absent.
  int pairs;
  bool is_interleaved;
  float log2_ratio;  ///< Of one pair's frequency to that of the one before.
  float position_scale, magnitude;
  /// This share of a pair's angle is unscaled up to `ramp_start`, and none of it at the ramp's end.
  float unscaled_share, ramp_start, ramp_length;
};

void prepare_heads(const Stream& stream, std::span<const HeadSet> sets, const Rotation& rotation);

}  // namespace cubedock::ggml
