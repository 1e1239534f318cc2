// Tiny models in llama.cpp, on the backend and on llama.cpp's own for the CPU.
#include "loading.hpp"
#include "tiny_model.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <fmt/ranges.h>
#include <llama-cpp.h>

#include <regex>
#include <set>

namespace cubedock::test {
namespace {

constexpr int generated_length = 4;

struct Setting {
  bool is_quantized;
  bool has_flash_attention;
  ggml_type cache;
  int offloaded_layers = 99;
  int prompt_length = 68;
};

constexpr Setting usual{true, true, GGML_TYPE_F16}, small_cache{true, true, GGML_TYPE_Q8_0},
    exact_and_unfused{false, false, GGML_TYPE_F16};

/// Notes the operations whose results lie on the host.
bool note_host_nodes(ggml_tensor* node, bool /*is_question*/, void* names) {
  if (node->view_src == nullptr && ggml_backend_buffer_is_host(node->buffer))
    static_cast<std::set<std::string>*>(names)->insert(ggml_op_desc(node));
  return false;
}

/// The logits of each token of a prompt, and of some more that come one by one. Null is the CPU.
std::vector<float> logits_on(ggml_backend_dev_t device, const std::filesystem::path& file,
                             const Setting& setting, std::set<std::string>* host_nodes = nullptr) {
  std::array<ggml_backend_dev_t, 2> devices{device, nullptr};
  llama_model_params loading = llama_model_default_params();
  loading.devices = devices.data();
  loading.n_gpu_layers = setting.offloaded_layers;
  const llama_model_ptr model{llama_model_load_from_file(file.c_str(), loading)};
  REQUIRE(model);

  llama_context_params running = llama_context_default_params();
  running.n_ctx = running.n_batch = running.n_ubatch = 512;
  running.n_threads = running.n_threads_batch = 1;
  running.flash_attn_type =
      setting.has_flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  running.type_k = setting.cache;
  running.type_v = setting.has_flash_attention ? setting.cache : GGML_TYPE_F16;
  running.cb_eval = host_nodes != nullptr ? note_host_nodes : nullptr;
  running.cb_eval_user_data = host_nodes;
  const llama_context_ptr context{llama_init_from_model(model.get(), running)};
  REQUIRE(context);

  std::vector<float> logits;
  for (int done = 0; done < setting.prompt_length + generated_length;) {
    std::vector<llama_token> tokens(done == 0 ? setting.prompt_length : 1);
    for (llama_token& token : tokens) token = 97 * ++done % tiny_vocabulary;
    std::vector<std::int8_t> is_wanted(tokens.size(), 1);
    llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()));
    batch.logits = is_wanted.data();
    if (llama_decode(context.get(), batch) != 0) FAIL(take_log());
    const float* own = llama_get_logits(context.get());
    logits.insert(logits.end(), own, own + tokens.size() * tiny_vocabulary);
  }
  return logits;
}

double worst_token_error(std::span<const float> logits, std::span<const float> expected) {
  double worst = 0;
  for (std::size_t start = 0; start < expected.size(); start += tiny_vocabulary) {
    worst = std::max(worst, relative_error(logits.subspan(start, tiny_vocabulary),
                                           expected.subspan(start, tiny_vocabulary)));
  }
  return worst;
}

/// Gives the steps of a token's recording.
int check_model(const std::string& architecture, const Setting& setting) {
  ggml_backend_dev_t device = loaded_device();
  const std::string title = fmt::format("{}, {} weights, flash attention {}, {} cache",
                                        architecture, setting.is_quantized ? "quantised" : "f32",
                                        setting.has_flash_attention, ggml_type_name(setting.cache));
  INFO(title);
  const std::filesystem::path file = write_tiny_model(architecture, setting.is_quantized);
  const std::vector<float> expected = logits_on(nullptr, file, setting);
  take_log();
  const std::vector<float> logits = logits_on(device, file, setting);
  const std::string log = take_log();

  // Each side rounds the activations of quantised weights in its own way, which a router magnifies.
  const bool has_router = architecture == "qwen3moe" || architecture == "gpt-oss";
  const double error = worst_token_error(logits, expected);
  CHECK(error < (setting.is_quantized ? 1e-2 : 3e-5) * (has_router ? 10 : 1));
  // With a callback a graph has no uid, and must be known again by its nodes.
  std::set<std::string> host_nodes;
  CHECK(logits_on(device, file, setting, &host_nodes) == logits);
  if (setting.offloaded_layers == usual.offloaded_layers)
    CHECK(host_nodes == std::set<std::string>{"GET_ROWS"});

  std::smatch recorded;
  REQUIRE(std::regex_search(log, recorded, std::regex{R"(recorded \d+ nodes as (\d+) steps)"}));
  fmt::print("{}: error {:.1e}, {}\n", title, error, recorded.str());
  return std::stoi(recorded[1]);
}

TEST_CASE("a model gives the logits of llama.cpp's own backend, in few steps", "[models]") {
  const auto [architecture, steps] = GENERATE(table<std::string, int>({{"llama", 23},
                                                                       {"qwen3", 23},
                                                                       {"qwen3moe", 31},
                                                                       {"gemma2", 30},
                                                                       {"gemma3", 29},
                                                                       {"gpt-oss", 32}}));
  CHECK(check_model(architecture, usual) <= steps);
}

TEST_CASE("a model runs with a quantised cache, and without flash attention", "[models]") {
  check_model("llama", small_cache);
  check_model("gpt-oss", exact_and_unfused);
}

TEST_CASE("a model runs with some of its layers left on the CPU", "[models]") {
  check_model("llama", {true, true, GGML_TYPE_F16, 2});
}

TEST_CASE("a model takes a prompt for which its weights may be expanded", "[models]") {
  check_model("llama", {true, true, GGML_TYPE_F16, usual.offloaded_layers, 260});
}

TEST_CASE("every model runs in every setting", "[.][settings]") {
  const std::string architecture =
      GENERATE("llama", "qwen3", "qwen3moe", "gemma2", "gemma3", "gpt-oss");
  check_model(architecture,
              GENERATE(small_cache, exact_and_unfused, Setting{false, true, GGML_TYPE_F16},
                       Setting{true, false, GGML_TYPE_Q8_0}));
}

}  // namespace
}  // namespace cubedock::test
