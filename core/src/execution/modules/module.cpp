#include "execution/modules/module.hpp"

#include "execution/modules/code_cache.hpp"
#include "support/fail.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <fmt/ranges.h>

#include <array>
#include <utility>

namespace cubedock::detail {
namespace {

using sdk::detail::current;
using sdk::detail::to_abi;

constexpr const char* callable_format = "callable";

/// Throws where the device does not take the format.
bool is_source(const Driver& driver, const std::string& format) {
  driver.require(driver.modules, "modules");
  std::vector<std::string> names;
  for (const auto& [name, needs_compiling] : code_formats(driver)) {
    if (name == format) return needs_compiling;
    names.push_back(name);
  }
  fail(ErrorCode::Unsupported, "{} does not take code in the format '{}'; it takes {}", driver.id,
       format, fmt::join(names, ", "));
}

cubedock_code binary_code(const char* format, const std::string& name, const void* content,
                          std::uint64_t size) {
  return {sizeof(cubedock_code), format, name.c_str(), content, size, nullptr, 0, nullptr, 0};
}

cubedock_code binary_code(const Code& code) {
  return binary_code(code.format.c_str(), code.name, code.content.c_str(), code.content.size());
}

Code compile(const Driver& driver, const Code& source) {
  const std::vector<cubedock_parameter> definitions = to_abi(source.definitions);
  const std::vector<cubedock_parameter> headers = to_abi(source.headers);
  cubedock_code code = binary_code(source);
  code.definitions = definitions.data();
  code.definition_count = definitions.size();
  code.headers = headers.data();
  code.header_count = headers.size();

  const auto take = [](void* context, const cubedock_code* given) {
    const cubedock_code binary = current(given);
    static_cast<Code*>(context)->format = binary.format;
    static_cast<Code*>(context)->content.assign(static_cast<const char*>(binary.content),
                                                binary.size);
  };
  Code binary{.name = source.name};
  if (driver.modules->compile != nullptr) {
    driver.call("compile " + source.name, driver.modules->compile, driver.device(), &code, +take,
                static_cast<void*>(&binary));
  }
  if (binary.format.empty()) {
    fail(ErrorCode::Internal, "{}: the plugin compiled {} to nothing", driver.id, source.name);
  }
  return binary;
}

}  // namespace

std::vector<std::pair<std::string, bool>> code_formats(const Driver& driver) {
  std::vector<std::pair<std::string, bool>> formats;
  if (!driver.modules) return formats;
  while (const auto* given = driver.modules->format(driver.device(), formats.size())) {
    const cubedock_code_format format = current(given);
    formats.emplace_back(format.name, format.is_source != 0);
  }
  return formats;
}

ModuleState::ModuleState(std::shared_ptr<DeviceContext> device, const Code& given)
    : device_(std::move(device)),
      name_(given.name.empty() ? "the module" : given.name),
      is_named_(!given.name.empty()) {
  check_not_forked();
  const Driver& driver = device_->driver;
  if (given.format == callable_format) reject("a callable is given to Kernel's constructor");
  const bool compiles = is_source(driver, given.format);
  if (!compiles && !(given.definitions.empty() && given.headers.empty())) {
    reject("{} is {}, and definitions and headers are for a source", name_, given.format);
  }
  if (given.content.empty()) reject("{} is empty", name_);

  Code code = given;
  if (code.name.empty()) code.name = "module." + code.format;
  if (compiles) {
    code = compile_once(driver, device_->settings.log, device_->settings.cache, code,
                        std::bind_front(compile, std::cref(driver)));
  }
  load(binary_code(code));
}

ModuleState::ModuleState(std::shared_ptr<DeviceContext> device, const std::string& name,
                         Function function)
    : device_(std::move(device)), name_(name) {
  check_not_forked();
  static_cast<void>(is_source(device_->driver, callable_format));
  loaded_->function = std::move(function);
  const auto run = [](void* context, const cubedock_cube* cube, cubedock_error* error) {
    return sdk::detail::guarded(error, [&] { (*static_cast<Function*>(context))(current(cube)); });
  };
  // The second gives the zero byte that follows all content.
  const std::array<cubedock_callable, 2> content{{{&loaded_->function, run}, {}}};
  load(binary_code(callable_format, name_, content.data(), sizeof(cubedock_callable)));
}

ModuleState::~ModuleState() { device_->retire(std::move(loaded_)); }

std::shared_ptr<KernelState> ModuleState::kernel(const std::string& name) {
  const Driver& driver = device_->driver;
  const std::scoped_lock lock{mutex_};
  auto entry = loaded_->kernels.find(name);
  if (entry == loaded_->kernels.end()) {
    Owned<cubedock_kernel> handle = driver.create(
        fmt::format("find the kernel '{}' in {}", name, name_), driver.modules->destroy_kernel,
        driver.modules->create_kernel, loaded_->handle.get(), name.c_str());
    // Every GLSL kernel is called that, so its code's name says more.
    const std::string& label = name == "main" && is_named_ ? name_ : name;
    entry = loaded_->kernels
                .emplace(name, KernelState{*device_, device_->command_names.intern(label),
                                           std::move(handle)})
                .first;
  }
  return {shared_from_this(), &entry->second};
}

void ModuleState::load(const cubedock_code& binary) {
  const Driver& driver = device_->driver;
  loaded_->handle = driver.create("load " + name_, driver.modules->unload, driver.modules->load,
                                  driver.device(), &binary);
}

}  // namespace cubedock::detail
