#include "support/devices.hpp"

#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/format.h>

#include <cstdlib>
#include <mutex>
#include <sstream>
#include <utility>

namespace cubedock::test {
namespace {

// What the test cases of one run share.
class SharedDevices {
 public:
  Config config_for(std::string_view backend) {
    Config config{.backends = {{.name = std::string{backend}}}};
    if (backend == "vulkan" && validation_) config.backends[0].options["validation"] = "true";
    for (const std::string& option : environment_list("CUBEDOCK_TEST_OPTIONS")) {
      const std::size_t equals = option.find('=');
      config.backends[0].options[option.substr(0, equals)] = option.substr(equals + 1);
    }
    config.log.sink = [this](LogLevel level, std::string_view message) { log(level, message); };
    return config;
  }

  // Opens them on first use, so that listing the tests starts no driver.
  const std::vector<Device>& devices() {
    if (!std::exchange(opened_, true)) {
      for (const std::string& name : wanted()) open(name);
    }
    return devices_;
  }

  void close() { devices_.clear(); }

  // Why the devices that had to start did not.
  [[nodiscard]] const std::string& missing() const { return missing_; }

  std::string take_errors() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(errors_, {});
  }

 private:
  static std::vector<std::string> wanted() {
    std::vector<std::string> names = environment_list("CUBEDOCK_TEST_DEVICES");
    if (!names.empty()) return names;
    for (const PluginReport& plugin : Runtime{Config{}}.plugins()) {
      if (plugin.status != PluginStatus::Shadowed) names.push_back(plugin.name + "?");
    }
    return names;
  }

  void open(const std::string& name) {
    const std::string id = name.substr(0, name.find('?'));
    try {
      devices_.push_back(Runtime{config_for(id.substr(0, id.find(':')))}.device(id));
      fmt::print("testing {}: {}\n", devices_.back().id(), devices_.back().info().name);
    } catch (const Error& error) {
      const std::string_view reason = error.what();
      if (validation_ && reason.find("validation layer") != std::string_view::npos) {
        fmt::print("note: {} runs without validation: {}\n", id, reason);
        validation_ = false;
        open(name);
      } else if (name.ends_with('?')) {
        fmt::print("skipped: {} cannot start: {}\n", id, reason);
      } else {
        missing_ += fmt::format("{} cannot start: {}\n", id, reason);
      }
    }
  }

  void log(LogLevel level, std::string_view message) {
    const std::scoped_lock lock{mutex_};
    if (level == LogLevel::Error) errors_ += fmt::format("{}\n", message);
    // Printed at once too, since a crash may follow.
    fmt::print(stderr, "{}: {}\n", to_string(level), message);
  }

  std::mutex mutex_;
  std::string errors_;
  bool validation_ = true;
  bool opened_ = false;
  std::string missing_;
  std::vector<Device> devices_;
};

SharedDevices& shared() {
  static SharedDevices instance;
  return instance;
}

// Also when the body throws, so that its errors are not laid to the next test.
struct LogCheck {
  ~LogCheck() {
    const std::string errors = shared().take_errors();
    if (!errors.empty()) FAIL_CHECK("errors were logged:\n" << errors);
  }
};

}  // namespace

Config base_config(std::string_view backend) {
  shared().devices();  // Finds out whether validation is at hand.
  return shared().config_for(backend);
}

void for_each_device(const std::function<void(const Device&)>& body) {
  const std::vector<Device>& devices = shared().devices();
  if (!shared().missing().empty()) FAIL(shared().missing());
  if (devices.empty()) SKIP("no backend can start");

  const Device& device = devices[GENERATE_REF(range(std::size_t{0}, devices.size()))];
  INFO("on " << device.id());
  const LogCheck log_check;
  body(device);
  device.synchronize();
}

bool close_devices() {
  shared().close();
  return shared().take_errors().empty();
}

std::vector<std::string> environment_list(const char* name) {
  const char* value = std::getenv(name);
  std::istringstream stream{value == nullptr ? "" : value};
  std::vector<std::string> words;
  for (std::string word; std::getline(stream >> std::ws, word, ',');) words.push_back(word);
  return words;
}

}  // namespace cubedock::test
