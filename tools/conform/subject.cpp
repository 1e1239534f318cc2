#include "subject.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <cstdio>
#include <utility>

namespace cubedock::conform {
namespace {

using sdk::detail::current;

std::string_view name_of(cubedock_status status) {
  return detail::name_of(status, "OK", "INVALID_ARGUMENT", "UNSUPPORTED", "OUT_OF_MEMORY",
                         "UNAVAILABLE", "DEVICE_LOST", "INTERNAL");
}

/// No driver, no device or a wrong option is not the plugin's fault.
void expect_willing(const Outcome& outcome, std::string_view backend) {
  if (outcome.status == CUBEDOCK_UNAVAILABLE || outcome.status == CUBEDOCK_INVALID_ARGUMENT) {
    throw Refusal{ErrorCode{outcome.status},
                  fmt::format("{}: cannot start: {}", backend, outcome.message)};
  }
  outcome.expect(CUBEDOCK_OK);
}

}  // namespace

Outcome::Outcome(const char* slot)
    : cubedock_error{sizeof(cubedock_error),
                     [](cubedock_error* self, const char* text) {
                       static_cast<Outcome*>(self)->message = text != nullptr ? text : "";
                     }},
      slot(slot) {}

void Outcome::record(cubedock_status returned) {
  if (returned < CUBEDOCK_OK || returned > CUBEDOCK_INTERNAL) {
    throw Failure{fmt::format("{} returned {}, which is no status", slot, returned), rules::error};
  }
  status = returned;
  if (!ok() && message.empty()) {
    throw Failure{fmt::format("{} returned CUBEDOCK_{} and no message", slot, name_of(status)),
                  rules::error};
  }
}

void Outcome::expect(cubedock_status expected) const {
  require(status == expected, "{} returned CUBEDOCK_{}, not CUBEDOCK_{}{}{}", slot, name_of(status),
          name_of(expected), ok() ? "" : ": ", ok() ? "" : message.c_str());
}

void Outcome::expect_refusal() const { require(!ok(), "{} succeeded", slot); }

HostServices::HostServices(LogLevel level, Sizing sizing)
    : level_(level), host_({0, CUBEDOCK_ABI_MAJOR, CUBEDOCK_ABI_MINOR, this, log}, sizing) {}

void HostServices::log(void* context, std::uint32_t level, const char* message) {
  auto& self = *static_cast<HostServices*>(context);
  const LogLevel known = std::min(LogLevel{level}, LogLevel::Error);
  const std::scoped_lock lock{self.mutex_};
  if (known == LogLevel::Error) self.errors_.append("\n").append(message);
  // Printed at once, since a crash may follow.
  if (known >= self.level_) fmt::print(stderr, "cubedock: {}: {}\n", to_string(known), message);
}

void HostServices::expect_no_error() {
  const std::scoped_lock lock{mutex_};
  if (!errors_.empty()) throw Failure{"the plugin logged:" + errors_, rules::quiet};
}

Subject::Subject(Target target_given, Sample sample_given, Trail& trail, Sizing host_sizing,
                 const Owned<cubedock_backend>* started)
    : target(std::move(target_given)),
      sample(std::move(sample_given)),
      host(target.log_level, host_sizing),
      plugin{{target.table, &trail}},
      backend(started != nullptr ? *started : start()),
      index(choose_device()),
      info(current(plugin.device_info(backend, index))),
      device(open()),
      virtual_memory(find<VirtualMemorySlots>(CUBEDOCK_EXTENSION_VIRTUAL_MEMORY)),
      transforms(find<TransformSlots>(CUBEDOCK_EXTENSION_TRANSFORM)),
      timing(find<TimingSlots>(CUBEDOCK_EXTENSION_TIMING)),
      graphs(find<GraphsSlots>(CUBEDOCK_EXTENSION_GRAPHS)),
      peer_copies(find<PeerCopiesSlots>(CUBEDOCK_EXTENSION_PEER_COPIES)),
      matmul(find<MatmulSlots>(CUBEDOCK_EXTENSION_MATMUL)),
      modules(find<ModulesSlots>(CUBEDOCK_EXTENSION_MODULES)),
      kernel_target(find<KernelTargetSlots>(CUBEDOCK_EXTENSION_KERNEL_TARGET)),
      native_handles(find<NativeHandlesSlots>(CUBEDOCK_EXTENSION_NATIVE_HANDLES)) {}

std::unique_ptr<Subject> Subject::open_sibling(std::uint64_t sibling) const try {
  Target other = target;
  other.index = sibling;
  return std::make_unique<Subject>(other, sample, *plugin.trail, Sizing::Exact, &backend);
} catch (const Refusal&) {
  return nullptr;
}

void Subject::close() {
  closed_ = true;
  device.reset();
  backend.reset();
  host.expect_no_error();
}

Owned<cubedock_backend> Subject::start() const {
  const auto options = sdk::detail::to_abi(target.options);
  cubedock_backend* started = nullptr;
  expect_willing(plugin.start.attempt(host.get(), options.data(), options.size(), &started),
                 target.table.name);
  return {started, plugin.stop};
}

std::uint64_t Subject::choose_device() const {
  constexpr std::uint64_t max_count = 4096;
  std::vector<std::uint32_t> kinds;
  while (const cubedock_device_info* listed = plugin.device_info(backend, kinds.size())) {
    kinds.push_back(current(listed).kind);
    require(kinds.size() <= max_count, "device_info does not give NULL past the last device");
  }
  require(!kinds.empty(), "start succeeded with no device, which is CUBEDOCK_UNAVAILABLE");
  if (target.index >= kinds.size()) {
    throw Refusal{ErrorCode::Unavailable,
                  fmt::format("there is no device {0}:{1}; the last is {0}:{2}", target.table.name,
                              *target.index, kinds.size() - 1)};
  }
  return target.index.value_or(std::min_element(kinds.begin(), kinds.end()) - kinds.begin());
}

Owned<cubedock_device> Subject::open() const {
  cubedock_device* opened = nullptr;
  expect_willing(plugin.open_device.attempt(backend, index, &opened), target.table.name);
  return {opened, plugin.close_device};
}

template <class Extension>
Extension Subject::find(const char* name) const {
  using Table = decltype(Extension::table);
  const auto* table = static_cast<const Table*>(plugin.extension(device, name));
  return {{table != nullptr ? current(table) : Table{}, plugin.trail}};
}

}  // namespace cubedock::conform
