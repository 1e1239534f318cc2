// GGUF files of two layers, with seeded random weights and no tokenizer.
#pragma once

#include <ggml.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace cubedock::test {

inline constexpr int tiny_vocabulary = 256;

/// `architecture` is llama, qwen3, qwen3moe, gemma2, gemma3 or gpt-oss. Quantised weights mix
/// formats, as real files do; the others are f32.
[[nodiscard]] std::filesystem::path write_tiny_model(const std::string& architecture,
                                                     bool is_quantized);

/// The bytes of so many normal values, in rows of `row_length`.
[[nodiscard]] std::vector<char> random_bytes(ggml_type type, std::int64_t count,
                                             std::int64_t row_length, unsigned seed, float mean = 0,
                                             float deviation = 1);

/// The squared error, as a share of the squares of what was expected. NaN gives infinity.
[[nodiscard]] double relative_error(std::span<const float> values, std::span<const float> expected);

}  // namespace cubedock::test
