#pragma once

#include "support/log.hpp"

#include <cubedock/plugin.h>

#include <filesystem>
#include <string>

namespace cubedock::detail {

/// The services that a plugin gets. It stays in place, since plugins hold its address.
class HostServices : public cubedock_host {
 public:
  HostServices(std::string source, Log log);
  HostServices(const HostServices&) = delete;
  HostServices& operator=(const HostServices&) = delete;

 private:
  std::string source_;
  Log log_;
};

struct Plugin {
  std::filesystem::path path;
  cubedock_plugin table{};  ///< In today's form, with every required slot present.
};

/// Maps a file for good and checks its table. Throws the reason where it is no usable plugin.
[[nodiscard]] Plugin load_plugin(const std::filesystem::path& file, const Log& log);

/// The folder that holds the core library.
[[nodiscard]] std::filesystem::path library_folder();

}  // namespace cubedock::detail
