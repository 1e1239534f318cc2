// A kernel of the language, and its launch.
#pragma once

#include <cubedock/kernel.hpp>
#include <cubedock/lang/definition.hpp>

#include <array>
#include <memory>

namespace cubedock::lang {

/// Cubes along each axis. Any number works, whatever the device's limits.
struct CubeCount {
  template <class X = int, class Y = int, class Z = int>
    requires std::is_integral_v<X> && std::is_integral_v<Y> && std::is_integral_v<Z>
  CubeCount(X x = 1, Y y = 1, Z z = 1)  // NOLINT(google-explicit-constructor)
      : axes{static_cast<std::uint64_t>(x), static_cast<std::uint64_t>(y),
             static_cast<std::uint64_t>(z)} {}

  std::array<std::uint64_t, 3> axes;
};

struct LaunchOptions {
  CubeCount cube_count{};  ///< With no cube, nothing runs.
  CubeSize cube_size{};
};

/// A tensor or a number, for the length of a call.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(const cubedock::Tensor& given) : tensor(&given) {}
  Argument(Number given, std::optional<DType> type = std::nullopt) : number(given), dtype(type) {}
  template <detail::HostNumber T>
  Argument(T given) : number(detail::to_number(given)) {}
  template <class Enum>
    requires std::is_enum_v<Enum>
  Argument(Enum given) : number(static_cast<std::int64_t>(given)) {}
  // NOLINTEND(google-explicit-constructor)

  const cubedock::Tensor* tensor = nullptr;
  Number number{};
  std::optional<DType> dtype{};  ///< Of the number, for a parameter that declares none.
};

/// It belongs to no device, and any thread may launch it on any. It is traced again for other
/// types, ranks, unit strides, alignments, constants or cube sizes, and for a launch that has
/// 2^30 of anything.
class CUBEDOCK_API Kernel {
 public:
  /// `function` takes `Tensor`s, `Value`s, and plain numbers or enums, which are constants.
  template <class Function>
  Kernel(std::string name, Function function, KernelOptions options = {},
         Where where = Where::current())
      : Kernel(
            detail::define(std::move(name), std::function{std::move(function)}, options, where)) {}
  explicit Kernel(Definition definition);

  [[nodiscard]] const std::string& name() const;

  template <class... Arguments>
  void operator()(const Stream& stream, const LaunchOptions& options,
                  const Arguments&... arguments) const {
    launch(stream, options, std::array<Argument, sizeof...(Arguments)>{Argument{arguments}...});
  }
  void launch(const Stream& stream, const LaunchOptions& options,
              std::span<const Argument> arguments) const;

  /// What such a launch would give the device's compiler or driver.
  [[nodiscard]] Code code(const Device& device, const LaunchOptions& options,
                          const std::vector<Argument>& arguments) const;
  /// For each argument, whether such a launch would write it.
  [[nodiscard]] std::vector<bool> writes(const Device& device, const LaunchOptions& options,
                                         std::span<const Argument> arguments) const;

 private:
  friend cubedock::detail::Access;
  std::shared_ptr<const Definition> state_;
};

}  // namespace cubedock::lang
