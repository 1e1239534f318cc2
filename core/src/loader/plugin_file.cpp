#include "loader/plugin_file.hpp"

#include "support/fail.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <boost/dll/library_info.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string_view>
#include <utility>

namespace cubedock::detail {
namespace {

namespace dll = boost::dll;

constexpr const char* entry_name = "cubedock_plugin_entry";

/// Reads the file without mapping it. So a stray library's constructors do not run, and a file
/// that was cut short, on which the system's loader would crash, is found out.
void check_exports_entry(const std::filesystem::path& file) {
  std::vector<std::string> symbols;
  try {
    symbols = dll::library_info{file}.symbols();
  } catch (const std::exception&) {
    if (!std::ifstream{file}) {
      fail(ErrorCode::Unavailable, "cannot read it: {}", std::generic_category().message(errno));
    }
    fail(ErrorCode::Unavailable, "it is empty, cut short, or no shared library for this system");
  }
  // Debian 12's Boost sees no symbol at all in a stripped file, which is then asked once it is
  // open.
  if (!symbols.empty() && std::ranges::count(symbols, entry_name) == 0) {
    fail(ErrorCode::Unavailable, "it does not export {}", entry_name);
  }
}

/// The library is never closed. Boost's own loading would add a stale `errno` to the reason.
auto find_entry(const std::filesystem::path& file) {
  // Binding now turns a missing symbol into a reason here, and not a crash later.
  void* const library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::Unavailable, "{}", dlerror());
  void* const entry = dlsym(library, entry_name);
  if (entry == nullptr) fail(ErrorCode::Unavailable, "it does not export {}", entry_name);
  return reinterpret_cast<decltype(&cubedock_plugin_entry)>(entry);
}

void check_table(const cubedock_plugin& table) {
  if (table.abi_major != CUBEDOCK_ABI_MAJOR) {
    fail(ErrorCode::Unavailable, "it was built for plugin ABI {}.{}, and this library has {}.{}",
         table.abi_major, table.abi_minor, CUBEDOCK_ABI_MAJOR, CUBEDOCK_ABI_MINOR);
  }
  const auto require = [](auto slot, std::string_view name) {
    if (slot == nullptr) fail(ErrorCode::Unavailable, "its table lacks '{}'", name);
  };
  require(table.name, "name");
  require(table.start, "start");
  require(table.stop, "stop");
  require(table.device_info, "device_info");
  require(table.open_device, "open_device");
  require(table.close_device, "close_device");
  require(table.allocate, "allocate");
  require(table.deallocate, "deallocate");
  require(table.create_stream, "create_stream");
  require(table.destroy_stream, "destroy_stream");
  require(table.copy, "copy");
  require(table.create_fence, "create_fence");
  require(table.destroy_fence, "destroy_fence");
  require(table.query_fence, "query_fence");
  require(table.wait_for_fence, "wait_for_fence");
  require(table.stream_wait, "stream_wait");

  const std::string_view name = table.name;
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string_view::npos) {
    fail(ErrorCode::Unavailable, "its name '{}' is not made of a-z, 0-9, '_' and '-'", name);
  }
}

}  // namespace

HostServices::HostServices(std::string source, Log log)
    : cubedock_host{sizeof(cubedock_host), CUBEDOCK_ABI_MAJOR, CUBEDOCK_ABI_MINOR, this,
                    [](void* self, std::uint32_t level, const char* message) {
                      const auto& host = *static_cast<const HostServices*>(self);
                      host.log_(std::min(LogLevel{level}, LogLevel::Error), "{}: {}", host.source_,
                                message);
                    }},
      source_(std::move(source)),
      log_(std::move(log)) {}

Plugin load_plugin(const std::filesystem::path& file, const Log& log) {
  check_exports_entry(file);
  const HostServices host{file.filename().string(), log};
  const cubedock_plugin* given = find_entry(file)(&host);
  if (given == nullptr) fail(ErrorCode::Unavailable, "its {} gave no table", entry_name);

  cubedock_plugin table = sdk::detail::current(given);
  check_table(table);
  if (table.version == nullptr) table.version = "";
  if (table.extension == nullptr) {
    table.extension = [](cubedock_device*, const char*) -> const void* { return nullptr; };
  }
  return {file, table};
}

std::filesystem::path library_folder() {
  return std::filesystem::weakly_canonical(dll::symbol_location(library_folder)).parent_path();
}

}  // namespace cubedock::detail
