// A device's code for the kernels of the language.
#pragma once

#include "execution/device_context.hpp"
#include "lang/translate.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace cubedock::detail {

/// A kernel for one signature. It does not keep its device open, so a plan may hold it.
struct CompiledKernel {
  struct Loaded;

  std::string_view name;  ///< Lasts as long as the device.
  std::vector<lang::ir::Memory> buffers;
  std::vector<lang::ir::Parameter> parameters, overflow;
  std::vector<lang::ir::Message> messages;
  std::uint32_t cube_size = 1;
  std::uint64_t shared_memory_size = 0;
  unsigned hints = 0;  ///< Those that it relies on.
  cubedock_kernel* handle = nullptr;
  std::shared_ptr<const Loaded> loaded{};
};

/// What it holds for a kernel goes some time after the kernel does.
class KernelCache {
 public:
  /// Throws where the device has no kernel target. `definition` is from `std::make_shared`.
  /// The reference lasts as long as the definition does.
  [[nodiscard]] const std::shared_ptr<const CompiledKernel>& find(
      const std::shared_ptr<DeviceContext>& device,
      const std::shared_ptr<const lang::Definition>& definition, const lang::Signature& signature);

  /// The first definition that was given with this identity, so that equal ones share their code.
  [[nodiscard]] std::shared_ptr<const lang::Definition> first_of(
      const std::string& identity, const std::shared_ptr<const lang::Definition>& definition);

 private:
  struct Hash {
    std::size_t operator()(const lang::Signature& signature) const { return signature.hash(); }
  };

  struct Entry {
    std::weak_ptr<const lang::Definition> owner;  ///< It also keeps the key's address from reuse.
    std::unordered_map<lang::Signature, std::shared_ptr<const CompiledKernel>, Hash> compiled;
    /// By their code, which is often the same for several signatures.
    std::map<std::string, std::shared_ptr<const CompiledKernel::Loaded>> modules;
  };

  std::shared_ptr<const CompiledKernel> compile(
      const std::shared_ptr<DeviceContext>& device,
      const std::shared_ptr<const lang::Definition>& definition, const lang::Signature& signature);
  void forget_the_dead();

  std::mutex mutex_;
  std::unordered_map<const lang::Definition*, Entry> entries_;
  std::unordered_map<std::string, std::shared_ptr<const lang::Definition>> by_identity_;
};

[[nodiscard]] lang::Translation translate(const Driver& driver, const lang::Definition& definition,
                                          const lang::Signature& signature);

}  // namespace cubedock::detail
