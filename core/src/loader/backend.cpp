#include "loader/backend.hpp"

#include "support/fail.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace cubedock::detail {

DeviceInfo device_info_of(const cubedock_device_info& info) {
  const auto text = [](const char* given) { return given != nullptr ? given : ""; };
  const auto axis = [](std::uint64_t limit) {
    return static_cast<std::uint32_t>(limit == 0 || limit > UINT32_MAX ? UINT32_MAX : limit);
  };
  return {.name = text(info.name),
          .driver = text(info.driver),
          .kind = std::min(DeviceKind{info.kind}, DeviceKind::Software),
          .plane_size = std::max(info.plane_size, 1U),
          .memory_size = info.memory_size,
          .max_allocation_size = info.max_allocation_size,
          .alignment = std::bit_ceil(std::max<std::uint64_t>(info.alignment, 16)),
          .cache_size = info.cache_size,
          .multiprocessor_count = std::max<std::uint64_t>(info.multiprocessor_count, 1),
          .max_cube_count = {axis(info.max_cube_count[0]), axis(info.max_cube_count[1]),
                             axis(info.max_cube_count[2])},
          .max_units_per_cube = info.max_units_per_cube,
          .max_shared_memory_size = info.max_shared_memory_size,
          .max_cube_size = {axis(info.max_cube_size[0]), axis(info.max_cube_size[1]),
                            axis(info.max_cube_size[2])},
          .argument_alignment = std::bit_ceil(info.argument_alignment),
          .host_memory_is_for_copies = info.host_memory_is_for_copies != 0};
}

Backend::Backend(Plugin plugin, const Parameters& options, const Log& log)
    : plugin_(std::move(plugin)), host_(plugin_.table.name, log) {
  const cubedock_plugin& table = plugin_.table;
  const auto entries = sdk::detail::to_abi(options);
  handle_ = create_in_plugin(table.name, "start", table.stop, table.start, &host_, entries.data(),
                             entries.size());
  watch_process();
  while (const cubedock_device_info* info = table.device_info(handle(), devices_.size())) {
    devices_.push_back(device_info_of(sdk::detail::current(info)));
  }
  if (devices_.empty()) {
    fail(ErrorCode::Unavailable, "{}: cannot start: it found no device", table.name);
  }
}

}  // namespace cubedock::detail
