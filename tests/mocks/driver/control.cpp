// The process's one machine, and the ways in to it.
#include "driver/machine.hpp"

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <sstream>

namespace cubedock::mock {
namespace {

/// A driver can only return a number, which would not name the cause.
void warn_if_unknown(const std::string& card) {
  try {
    static_cast<void>(card_of(card));
  } catch (const Failure&) {
    std::fprintf(stderr,
                 "CUBEDOCK_MOCK_CARDS: there is no card '%s' in tests/mocks/driver/cards.hpp\n",
                 card.c_str());
  }
}

Settings completed(Settings settings) {
  if (settings.version == 0) settings.version = default_settings().version;
  if (!settings.targets.empty()) return settings;
  const char* listed = std::getenv("CUBEDOCK_MOCK_CARDS");
  std::istringstream list{listed != nullptr ? listed : ""};
  for (std::string card; std::getline(list, card, ',');) {
    warn_if_unknown(card);
    settings.targets.push_back(card);
  }
  if (settings.targets.empty()) settings.targets = default_settings().targets;
  return settings;
}

class Process final : public Control {
 public:
  /// Never destroyed, since handles may be released as the process exits.
  static Process& get() {
    static Process& process = *new Process;
    return process;
  }

  decltype(auto) locked(const auto& body) {
    const std::scoped_lock lock{mutex_};
    return body(*machine_);
  }

  void reset(const Settings& settings) override {
    locked([&](Machine&) { machine_.emplace(completed(settings)); });
  }
  void hold(bool is_held) override {
    locked([&](Machine& machine) { machine.hold(is_held); });
  }
  void fault() override {
    locked([](Machine& machine) { machine.has_faulted = true; });
  }
  void* allocate(int device, std::uint64_t size) override {
    return std::bit_cast<void*>(
        locked([&](Machine& machine) { return machine.memory.allocate(device, size); }));
  }
  void free(void* pointer) override {
    locked([&](Machine& machine) { machine.memory.free(std::bit_cast<Address>(pointer), false); });
  }
  void enable_access(int device, int owner) override {
    locked([&](Machine& machine) { machine.enable_access(device, owner); });
  }
  bool can_access(int device, const void* pointer) override {
    return locked([&](Machine& machine) {
      return machine.memory.can_access(device, std::bit_cast<Address>(pointer), 1);
    });
  }
  bool can_export(const void* pointer) override {
    return locked([&](Machine& machine) {
      return machine.memory.region_at(std::bit_cast<Address>(pointer)).physical->is_exportable;
    });
  }
  int& current_device() override { return mock::current_device(); }
  int& last_error() override { return mock::last_error(); }

  std::vector<Launch> take_launches() override {
    const auto taken = locked([](Machine& machine) { return std::exchange(machine.launches, {}); });
    return {taken.begin(), taken.end()};
  }
  Traffic take_traffic() override {
    return locked([](Machine& machine) { return std::exchange(machine.traffic, {}); });
  }
  std::uint64_t live_objects() override {
    return locked(
        [](Machine& machine) { return machine.objects.size() + machine.memory.live_objects(); });
  }

 private:
  std::mutex mutex_;
  std::optional<Machine> machine_{completed({})};
};

}  // namespace

int& last_error() {
  thread_local int error = 0;
  return error;
}

int status_of(const std::function<void(Machine&)>& body) {
  try {
    Process::get().locked(body);
    return 0;
  } catch (const Failure& failure) {
    if (std::getenv("CUBEDOCK_MOCK_LOG") != nullptr) {
      std::fprintf(stderr, "mock: a call breaks the rule that %s\n", failure.rule.c_str());
    }
    return static_cast<int>(failure.status);
  }
}

}  // namespace cubedock::mock

cubedock::mock::Control* cubedock_mock() { return &cubedock::mock::Process::get(); }
