#include "loading.hpp"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <llama.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <utility>

namespace cubedock::test {
namespace {

namespace fs = std::filesystem;

std::string& log_text() {
  static std::string text;
  return text;
}

ggml_backend_dev_t load(const std::string& backend) {
  const fs::path config = temporary_folder() / "config.yaml";
  std::ofstream{config} << fmt::format("backends: [{}]\nmemory: {{limit: {}}}\n", backend,
                                       memory_limit);
  setenv("CUBEDOCK_CONFIG", config.c_str(), 1);
  setenv("GGML_DISABLE_VULKAN", "1", 1);
  llama_log_set([](ggml_log_level, const char* text, void*) { log_text() += text; }, nullptr);
  const fs::path build = fs::canonical("/proc/self/exe").parent_path().parent_path();
  ggml_backend_load((build / "lib/libggml-cubedock.so").c_str());
  llama_backend_init();
  return ggml_backend_dev_by_name("CUBEDOCK0");
}

}  // namespace

ggml_backend_dev_t loaded_device() {
  const char* given = std::getenv("CUBEDOCK_TEST_DEVICES");
  const std::string name = given != nullptr ? given : "cpu";
  const std::string backend = name.substr(0, name.find_first_of("?,:"));
  static ggml_backend_dev_t device = load(backend);
  if (device == nullptr && name.ends_with('?')) {
    fmt::print("skipped: {} cannot start: {}\n", backend, take_log());
    SKIP();
  }
  INFO(take_log());
  REQUIRE(device != nullptr);
  REQUIRE(std::string_view{ggml_backend_dev_description(device)}.starts_with(backend));
  return device;
}

std::string take_log() { return std::exchange(log_text(), {}); }

const fs::path& temporary_folder() {
  static const struct Folder {
    Folder() { fs::create_directories(path); }
    ~Folder() { fs::remove_all(path); }

    fs::path path = fs::temp_directory_path() / fmt::format("cubedock-test-ggml-{}", getpid());
  } folder;
  return folder.path;
}

}  // namespace cubedock::test
