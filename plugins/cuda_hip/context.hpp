#pragma once

#include "cuda_hip/driver.hpp"

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

/// Where a driver's calls go: in CUDA a device's primary context, which the runtime API and every
/// library in the process share, and in HIP the device. Each vendor implements what the two
/// do differently.
class Context {
 public:
  /// Makes the context current while it lives, and leaves the thread's own as it was. A failure
  /// makes the call that follows fail too, and that one reports it.
  class Scope {
   public:
    explicit Scope(const Context& context) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Context& context_;
    ContextHandle previous_{};
  };

  Context(const Driver& started, int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Lets a kernel have that many bytes beyond what it declares.
  void allow_shared_memory(FunctionHandle function, std::uint64_t size) const;
  void launch(FunctionHandle function, const Grid& grid, StreamHandle stream,
              void** arguments) const;
  void copy(std::byte* destination, const std::byte* source, std::uint64_t size,
            StreamHandle stream) const;

  /// Lets this context reach the memory of `peer`, if the driver allows it. That is never undone,
  /// since other code in the process may rely on it too.
  [[nodiscard]] bool enable_access_to(const Context& peer) const;
  void copy_from(const Context& peer, std::byte* destination, const std::byte* source,
                 std::uint64_t size, StreamHandle stream) const;

  /// Takes from `figures` what the code that was loaded for `function` cannot use.
  void fit_to_code(DeviceFigures& figures, FunctionHandle function) const;
  /// The end of the allocation, or of the reserved range, that holds device memory at `address`.
  [[nodiscard]] std::uint64_t end_of_allocation(std::uint64_t address) const;
  /// For a stream that is not one of the default ones.
  [[nodiscard]] bool owns(StreamHandle stream) const;
  [[nodiscard]] NativeDevice native() const;
  [[nodiscard]] int ordinal() const { return ordinal_; }

  const Driver& driver;

 private:
  int ordinal_;
  ContextHandle handle_{};
};

}  // namespace cubedock::gpu
