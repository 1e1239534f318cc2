#include "execution/modules/module.hpp"
#include "operation/device_state.hpp"
#include "operation/extension.hpp"
#include "support/access.hpp"

#include <cubedock/device.hpp>

#include <malloc.h>

namespace cubedock {

using detail::Access;
using detail::held;
using detail::StreamState;

const std::string& Device::id() const { return held(state_)->driver.id; }

const std::string& Device::backend() const { return held(state_)->driver.backend_name; }

const DeviceInfo& Device::info() const { return held(state_)->driver.info; }

const BackendConfig& Device::config() const { return held(state_)->config; }

std::vector<std::string> Device::extensions() const {
  const detail::Driver& driver = held(state_)->driver;
  std::vector<std::string> names = driver.extension_names;
  for (const OperationInfo* operation : list_operations()) {
    const std::string name = detail::extension_name(*operation);
    const bool is_offered = driver.table.extension(driver.device(), name.c_str()) != nullptr;
    // The driver has judged matmul's table, which is of another kind.
    if (is_offered && name != CUBEDOCK_EXTENSION_MATMUL) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Device::code_formats() const {
  std::vector<std::string> names;
  for (const auto& format : detail::code_formats(held(state_)->driver)) {
    names.push_back(format.name);
  }
  return names;
}

Stream Device::create_stream() const {
  return Access::make<Stream>(std::make_shared<StreamState>(held(state_), StreamState::Mode::Run));
}

Graph Device::record(const std::function<void(const Stream&)>& commands) const {
  const auto recorder = std::make_shared<StreamState>(held(state_), StreamState::Mode::Record);
  try {
    commands(Access::make<Stream>(recorder));
  } catch (...) {
    recorder->abandon_recording();
    throw;
  }
  return Access::make<Graph>(recorder->finish_recording());
}

void Device::synchronize() const { held(state_)->synchronize(); }

MemoryUsage Device::memory_usage() const {
  MemoryUsage usage = held(state_)->memory.usage();
  usage.staging = state_->staging.counters();
  return usage;
}

void Device::trim() const {
  held(state_)->trim();
  malloc_trim(0);  // What a plugin or its driver has freed stays resident until then.
}

}  // namespace cubedock
