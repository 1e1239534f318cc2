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
constexpr std::uint32_t first_abi_with_options = 3;

/// Throws where the device does not take the format.
bool is_source(const Driver& driver, const std::string& format) {
  driver.require(driver.modules, "modules");
  std::vector<std::string> names;
  for (const sdk::CodeFormat& listed : code_formats(driver)) {
    if (listed.name == format) return listed.is_source;
    names.push_back(listed.name);
  }
  fail(ErrorCode::Unsupported, "{} does not take code in the format '{}'; it takes {}", driver.id,
       format, fmt::join(names, ", "));
}

cubedock_code binary_code(const char* format, const std::string& name, const void* content,
                          std::uint64_t size) {
  return sdk::detail::plain_code(format, name.c_str(), content, size);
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
  std::vector<const char*> options;
  options.reserve(source.options.size());
  for (const std::string& option : source.options) options.push_back(option.c_str());
  code.options = options.data();
  code.option_count = options.size();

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

Owned<cubedock_module> load_binary(const Driver& driver, const cubedock_code& binary) {
  return driver.create(fmt::format("load {}", binary.name), driver.modules->unload,
                       driver.modules->load, driver.device(), &binary);
}

}  // namespace

Owned<cubedock_module> load_module(const DeviceContext& device, const Code& given) {
  const Driver& driver = device.driver;
  if (!is_source(driver, given.format)) return load_binary(driver, binary_code(given));
  const Code binary = compile_once(driver, device.settings.log, device.settings.cache, given,
                                   std::bind_front(compile, std::cref(driver)));
  return load_binary(driver, binary_code(binary));
}

std::vector<sdk::CodeFormat> code_formats(const Driver& driver) {
  std::vector<sdk::CodeFormat> formats;
  if (!driver.modules) return formats;
  while (const auto* given = driver.modules->format(driver.device(), formats.size())) {
    const cubedock_code_format format = current(given);
    formats.push_back(
        {format.name, format.is_source != 0, format.ending != nullptr ? format.ending : ""});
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
  if (!given.options.empty()) {
    if (!compiles) reject("{} is {}, and options are for a source", name_, given.format);
    // An older plugin would compile as if there were none.
    if (driver.table.abi_minor < first_abi_with_options)
      driver.fail_without("a compiler's options");
  }
  if (given.content.empty()) reject("{} is empty", name_);

  Code code = given;
  if (code.name.empty()) code.name = "module." + code.format;
  loaded_->handle = load_module(*device_, code);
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
  loaded_->handle = load_binary(device_->driver, binary_code(callable_format, name_, content.data(),
                                                             sizeof(cubedock_callable)));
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

}  // namespace cubedock::detail
