// Kernels of the language, which run on any subject that names a target.
#pragma once

#include "lang/translate.hpp"
#include "objects.hpp"

#include <optional>
#include <vector>

namespace cubedock::conform {

/// Throws `Skip` where the device names none.
[[nodiscard]] KernelTarget target_of(const Subject& subject);

/// A tensor, or else a number. A tensor starts on 16 bytes, and overlaps no other.
struct Passed {
  DType dtype = DType::I32;
  std::vector<std::uint64_t> shape{}, strides{};
  cubedock_address address{};
  std::optional<lang::Number> number{};

  [[nodiscard]] static Passed dense(DType dtype, std::uint64_t count, cubedock_address at = {}) {
    return {dtype, {count}, {1}, at};
  }
};

/// The code that the core would generate for a launch, and how the core would launch it.
class Translated {
 public:
  /// Later launches may differ from `example` in their addresses and numbers.
  Translated(const Subject& subject, lang::Definition definition,
             const std::array<std::uint64_t, 3>& cube_count, CubeSize cube_size,
             const std::vector<Passed>& example);

  [[nodiscard]] const std::string& name() const { return translation_.program.name; }
  [[nodiscard]] const std::string& content() const { return translation_.code.content; }

  /// `surplus` adds a scalar that the kernel does not take.
  [[nodiscard]] Outcome launch(const Subject& subject, cubedock_stream* stream,
                               cubedock_kernel* kernel, const std::vector<Passed>& arguments,
                               bool surplus = false) const;

 private:
  lang::Definition definition_;
  std::array<std::uint64_t, 3> cube_count_;
  CubeSize cube_size_;
  DeviceInfo device_;
  lang::Translation translation_;
};

template <class Function>
[[nodiscard]] lang::Definition define(std::string name, Function function) {
  return lang::detail::define(std::move(name), std::function{std::move(function)}, {},
                              lang::Where::current());
}

}  // namespace cubedock::conform
