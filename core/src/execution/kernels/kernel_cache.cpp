#include "execution/kernels/kernel_cache.hpp"

#include "execution/kernels/missing_target.hpp"
#include "execution/modules/module.hpp"
#include "support/errand.hpp"

#include <utility>

namespace cubedock::detail {

struct CompiledKernel::Loaded {
  struct Handles {
    Owned<cubedock_module> module;
    Owned<cubedock_kernel> kernel;
  };

  Loaded(DeviceContext& owner, const Code& code, const std::string& entry) : device(owner) {
    const Driver& driver = device.driver;
    handles->module = load_module(device, code);
    handles->kernel =
        driver.create("find the kernel of " + code.name, driver.modules->destroy_kernel,
                      driver.modules->create_kernel, handles->module.get(), entry.c_str());
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() { device.retire(std::move(handles)); }

  DeviceContext& device;
  std::shared_ptr<Handles> handles = std::make_shared<Handles>();
};

lang::Translation translate(const Driver& driver, const lang::Definition& definition,
                            const lang::Signature& signature) {
  if (!driver.kernel_target) fail_without_kernel(driver, "the kernel language");
  return lang::translate(definition, signature, driver.info, *driver.kernel_target);
}

const std::shared_ptr<const CompiledKernel>& KernelCache::find(
    const std::shared_ptr<DeviceContext>& device,
    const std::shared_ptr<const lang::Definition>& definition, const lang::Signature& signature) {
  {
    const std::scoped_lock lock{mutex_};
    if (const auto entry = entries_.find(definition.get()); entry != entries_.end()) {
      auto& known = entry->second.compiled;
      if (const auto found = known.find(signature); found != known.end()) return found->second;
      for (unsigned ignored = 1; ignored <= lang::all_hints; ++ignored) {
        const auto found = known.find(signature.without(ignored));
        if (found != known.end() && (found->second->hints & ignored) == 0)
          return known[signature] = std::shared_ptr{found->second};
      }
    }
  }
  forget_the_dead();
  // Two threads may both compile it. To wait for the other could deadlock on Python's own lock.
  std::shared_ptr<const CompiledKernel> compiled = compile(device, definition, signature);
  const std::scoped_lock lock{mutex_};
  auto& known = entries_[definition.get()].compiled;
  known.try_emplace(signature.without(~compiled->hints), compiled);
  return known.try_emplace(signature, compiled).first->second;
}

std::shared_ptr<const lang::Definition> KernelCache::first_of(
    const std::string& identity, const std::shared_ptr<const lang::Definition>& definition) {
  constexpr std::size_t most = 4096;  // Past that it starts afresh. Plans keep what they use.
  const std::scoped_lock lock{mutex_};
  if (by_identity_.size() >= most) by_identity_.clear();
  return by_identity_.try_emplace(identity, definition).first->second;
}

std::shared_ptr<const CompiledKernel> KernelCache::compile(
    const std::shared_ptr<DeviceContext>& device,
    const std::shared_ptr<const lang::Definition>& definition, const lang::Signature& signature) {
  check_not_forked();
  const Driver& driver = device->driver;
  device->settings.log(LogLevel::Debug, "{}: tracing {}", driver.id, definition->name);
  auto [program, overflow, generated, hints] = translate(driver, *definition, signature);
  std::erase_if(program.memories,
                [](const auto& memory) { return memory.space != lang::ir::Space::Global; });
  CompiledKernel compiled{device->command_names.intern(definition->name),
                          std::move(program.memories),
                          std::move(program.parameters),
                          std::move(overflow),
                          std::move(program.messages),
                          program.cube_size,
                          generated.shared_memory_size,
                          hints};

  std::unique_lock lock{mutex_};
  Entry& entry = entries_[definition.get()];
  entry.owner = definition;
  compiled.loaded = entry.modules[generated.content];
  lock.unlock();
  if (!compiled.loaded) {
    const Code code{driver.kernel_target->format, generated.content, definition->name};
    compiled.loaded = run_interruptibly([device, code, name = program.name] {
      return std::make_shared<const CompiledKernel::Loaded>(*device, code, name);
    });
    lock.lock();
    if (auto& shared = entry.modules[generated.content]; !shared) shared = compiled.loaded;
  }
  compiled.handle = compiled.loaded->handles->kernel.get();
  return std::make_shared<const CompiledKernel>(std::move(compiled));
}

void KernelCache::forget_the_dead() {
  std::vector<Entry> dead;  // Destroyed after the lock is released, since that takes others.
  const std::scoped_lock lock{mutex_};
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const bool is_dead = entry->second.owner.expired();
    if (is_dead) dead.push_back(std::move(entry->second));
    entry = is_dead ? entries_.erase(entry) : std::next(entry);
  }
}

}  // namespace cubedock::detail
