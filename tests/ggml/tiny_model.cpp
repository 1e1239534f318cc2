#include "tiny_model.hpp"

#include "loading.hpp"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <ggml-cpp.h>

#include <cmath>
#include <cstring>
#include <random>

namespace cubedock::test {
namespace {

constexpr std::int64_t width = 256, inner = 256, layers = 2, experts = 8;

class TinyModel {
 public:
  TinyModel(std::string architecture, bool is_quantized)
      : name_(std::move(architecture)), is_quantized_(is_quantized) {
    describe();
    add("token_embd.weight", {width, tiny_vocabulary}, GGML_TYPE_Q8_0, 0, 1.0F / 16);
    add_scales("output_norm", width);
    if (!is_gemma_) add_layer("output", {width, tiny_vocabulary}, GGML_TYPE_Q6_K);
    for (int layer = 0; layer < layers; ++layer) {
      prefix_ = fmt::format("blk.{}.", layer);
      add_attention(layer);
      add_feed_forward();
    }
  }

  void write(const std::filesystem::path& path) const {
    REQUIRE(gguf_write_to_file(file_.get(), path.c_str(), false));
  }

 private:
  void describe() const {
    const auto key = [&](const char* own) { return fmt::format("{}.{}", name_, own); };
    const auto count = [&](const char* own, std::int64_t value) {
      gguf_set_val_u32(file_.get(), key(own).c_str(), value);
    };
    const auto real = [&](const char* own, float value) {
      gguf_set_val_f32(file_.get(), key(own).c_str(), value);
    };
    gguf_set_val_str(file_.get(), "general.architecture", name_.c_str());
    gguf_set_val_str(file_.get(), "tokenizer.ggml.model", "none");
    count("vocab_size", tiny_vocabulary);
    count("context_length", 4096);
    count("block_count", layers);
    count("embedding_length", width);
    count("feed_forward_length", inner);
    count("attention.head_count", heads_);
    count("attention.head_count_kv", heads_ / 2);
    count("attention.key_length", head_size_);
    count("attention.value_length", head_size_);
    real("attention.layer_norm_rms_epsilon", 1e-5F);
    if (is_gemma_ || is_oss_) {
      count("attention.sliding_window", 16);
      count("attention.sliding_window_pattern", 2);
    }
    if (name_ == "gemma2") {
      real("attn_logit_softcapping", 2);
      real("final_logit_softcapping", 3);
    }
    if (has_experts_) {
      count("expert_count", experts);
      count("expert_used_count", 4);
      count("expert_feed_forward_length", inner);
    }
    if (is_oss_) {
      gguf_set_val_str(file_.get(), key("rope.scaling.type").c_str(), "yarn");
      real("rope.scaling.factor", 32);
      count("rope.scaling.original_context_length", 128);
    }
  }

  void add_attention(int layer) {
    const std::int64_t all = heads_ * head_size_;
    add_scales("attn_norm", width);
    add_layer("attn_q", {width, all}, GGML_TYPE_Q4_K);
    add_layer("attn_k", {width, all / 2}, GGML_TYPE_Q4_K);
    add_layer("attn_v", {width, all / 2}, layer == 0 ? GGML_TYPE_Q4_K : GGML_TYPE_Q6_K);
    add_layer("attn_output", {all, width}, GGML_TYPE_Q4_K);
    if (name_.starts_with("qwen3") || name_ == "gemma3") {
      add_scales("attn_q_norm", head_size_);
      add_scales("attn_k_norm", head_size_);
    }
    if (is_gemma_ || is_oss_) add_scales("post_attention_norm", width);
    if (is_oss_) add("attn_sinks.weight", {heads_}, GGML_TYPE_F32, 2, 1);
    if (name_ == "llama" && layer == 0) {
      const std::string own = std::exchange(prefix_, {});
      add("rope_freqs.weight", {head_size_ / 2}, GGML_TYPE_F32, 2, 0.3F);
      prefix_ = own;
    }
  }

  void add_feed_forward() {
    if (!is_oss_) add_scales("ffn_norm", width);
    if (is_gemma_) add_scales("post_ffw_norm", width);
    // The last expert that is chosen then counts for little, so a near tie changes little.
    if (has_experts_) add_layer("ffn_gate_inp", {width, experts}, GGML_TYPE_F32, 6);
    for (const std::string name : {"ffn_gate", "ffn_up", "ffn_down"}) {
      std::vector shape =
          name == "ffn_down" ? std::vector{inner, width} : std::vector{width, inner};
      if (has_experts_) shape.push_back(experts);
      add_layer(has_experts_ ? name + "_exps" : name, shape,
                is_oss_ ? GGML_TYPE_MXFP4 : GGML_TYPE_Q4_K);
    }
  }

  void add_scales(const std::string& name, std::int64_t count) {
    add(name + ".weight", {count}, GGML_TYPE_F32, 1, 0.2F);
  }

  void add_layer(const std::string& name, const std::vector<std::int64_t>& shape, ggml_type type,
                 float gain = 1) {
    add(name + ".weight", shape, type, 0, gain / std::sqrt(static_cast<float>(shape[0])));
    if (is_oss_ && name != "output")
      add(name + ".bias", {shape.begin() + 1, shape.end()}, GGML_TYPE_F32, 0, 0.3F);
  }

  void add(const std::string& name, const std::vector<std::int64_t>& shape, ggml_type type,
           float mean, float deviation) {
    ggml_tensor* tensor = ggml_new_tensor(context_.get(), is_quantized_ ? type : GGML_TYPE_F32,
                                          static_cast<int>(shape.size()), shape.data());
    ggml_set_name(tensor, (prefix_ + name).c_str());
    const std::vector<char> bytes =
        random_bytes(tensor->type, ggml_nelements(tensor), shape[0], ++seed_, mean, deviation);
    std::memcpy(tensor->data, bytes.data(), bytes.size());
    gguf_add_tensor(file_.get(), tensor);
  }

  std::string name_, prefix_;
  bool is_quantized_;
  bool is_gemma_ = name_.starts_with("gemma"), is_oss_ = name_ == "gpt-oss";
  bool has_experts_ = is_oss_ || name_ == "qwen3moe";
  std::int64_t heads_ = is_gemma_ ? 2 : 4;
  std::int64_t head_size_ = is_gemma_ ? 256 : name_.starts_with("qwen3") ? 128 : 64;
  unsigned seed_ = 0;
  ggml_context_ptr context_{ggml_init({32 << 20, nullptr, false})};
  gguf_context_ptr file_{gguf_init_empty()};
};

}  // namespace

std::filesystem::path write_tiny_model(const std::string& architecture, bool is_quantized) {
  auto path = temporary_folder() / fmt::format("{}-{}.gguf", architecture, is_quantized);
  if (!exists(path)) TinyModel{architecture, is_quantized}.write(path);
  return path;
}

std::vector<char> random_bytes(ggml_type type, std::int64_t count, std::int64_t row_length,
                               unsigned seed, float mean, float deviation) {
  std::mt19937 random{seed};
  std::normal_distribution normal{mean, deviation};
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  std::vector<char> bytes(ggml_row_size(type, count));
  ggml_quantize_chunk(type, values.data(), bytes.data(), 0, count / row_length, row_length,
                      nullptr);
  return bytes;
}

double relative_error(std::span<const float> values, std::span<const float> expected) {
  double error = 0, size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += (values[i] - expected[i]) * (values[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  return std::isnan(error) ? HUGE_VAL : error / (size + 1e-6);
}

}  // namespace cubedock::test
