#include "api/device_choice.hpp"

#include "support/fail.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <tuple>

namespace cubedock::detail {
namespace {

/// A larger number is a model's, as in "vulkan:4090".
constexpr std::size_t max_index = 99;

std::optional<std::size_t> as_index(std::string_view device) {
  std::size_t index = 0;
  const char* end = device.data() + device.size();
  const auto [rest, error] = std::from_chars(device.data(), end, index);
  if (error != std::errc{} || rest != end || index > max_index) return std::nullopt;
  return index;
}

Candidate place_in(const Config& config, Candidate candidate) {
  const auto entry = std::ranges::find_if(config.backends, [&](const BackendConfig& listed) {
    return listed.name == candidate.backend && candidate.is_selected_by(listed.device);
  });
  const bool is_named = entry != config.backends.end() && !entry->device.empty();
  candidate.entry = static_cast<std::size_t>(entry - config.backends.begin());
  candidate.is_last_resort = candidate.info.kind == DeviceKind::Software && !is_named;
  return candidate;
}

/// Lower is better. A GPU of two or three multiprocessors is there to drive a display, and has less
/// arithmetic than the processor that it comes with. A plugin that states no count leaves it at
/// one.
std::pair<DeviceKind, bool> rank_of(const DeviceInfo& info) {
  const bool is_small = info.kind == DeviceKind::Integrated && info.multiprocessor_count > 1 &&
                        info.multiprocessor_count < 4;
  return {is_small ? DeviceKind::Cpu : info.kind, is_small};
}

}  // namespace

std::string Candidate::id() const { return fmt::format("{}:{}", backend, index); }

bool Candidate::is_selected_by(std::string_view device) const {
  if (const auto wanted = as_index(device)) return *wanted == index;
  return device == std::to_string(index) ||
         lower_case(info.name).find(lower_case(device)) != std::string::npos;
}

std::vector<Candidate> select_devices(const Config& config, const std::string& backend,
                                      std::span<const DeviceInfo> devices,
                                      std::string_view device) {
  std::vector<Candidate> selected;
  std::vector<std::string> others;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Candidate candidate = place_in(config, {backend, index, devices[index]});
    if (candidate.is_selected_by(device)) {
      selected.push_back(candidate);
    } else {
      others.push_back(fmt::format("{} ({})", candidate.id(), candidate.info.name));
    }
  }
  if (selected.empty()) {
    fail(ErrorCode::Unavailable, "there is no device {}:{:.80}; {} has {}", backend, device,
         backend, fmt::join(others, ", "));
  }
  sort_by_preference(config, selected);
  return selected;
}

void sort_by_preference(const Config& config, std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
    const bool is_left_out = candidate.entry == config.backends.size();
    return std::tuple{is_left_out, candidate.is_last_resort, candidate.entry,
                      rank_of(candidate.info)};
  });
}

}  // namespace cubedock::detail
