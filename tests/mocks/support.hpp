// The tests run on the mock that LD_PRELOAD names, and a test's tags name the backends that it is
// for.
#pragma once

#include "driver/control.hpp"
#include "refusal.hpp"
#include "uniform.hpp"

#include <cubedock/cubedock.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <dlfcn.h>

#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::test {

inline mock::Control& driver() {
  auto* get = reinterpret_cast<decltype(&cubedock_mock)>(dlsym(RTLD_DEFAULT, "cubedock_mock"));
  if (get == nullptr) FAIL("name a mock in LD_PRELOAD, as ctest does");
  return *get();
}

inline bool is_cuda() { return dlsym(RTLD_DEFAULT, "cuInit") != nullptr; }
inline std::string backend() { return is_cuda() ? "cuda" : "hip"; }

/// A runtime on a fresh machine. It must outlive its handles, and checks that nothing is left.
class Cards {
 public:
  explicit Cards(const mock::Settings& settings = {}, Config config = {}) {
    driver().reset(settings);
    config.backends = {{.name = backend()}};
    config.log.sink = [](LogLevel, std::string_view) {};
    runtime_.emplace(std::move(config));
  }
  Cards(const Cards&) = delete;
  Cards& operator=(const Cards&) = delete;

  ~Cards() {
    runtime_.reset();
    CHECK(driver().live_objects() == 0);
  }

  [[nodiscard]] const Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] Device operator[](int index) const {
    return runtime_->device(backend() + ":" + std::to_string(index));
  }

 private:
  std::optional<Runtime> runtime_;
};

/// 0, 1, 2 and so on, as f32.
inline Tensor counting(const Stream& stream, const Shape& shape) {
  const Tensor tensor = stream.allocate(DType::F32, shape);
  std::vector<float> values(std::accumulate(shape.begin(), shape.end(), 1UL, std::multiplies{}));
  std::iota(values.begin(), values.end(), 0.F);
  stream.upload_into(tensor, std::as_bytes(std::span{values}));
  return tensor;
}

}  // namespace cubedock::test
