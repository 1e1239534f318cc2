#include "commands/command_sink.hpp"

#include "memory.hpp"
#include "transform.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cubedock::vulkan {

void CommandSink::copy(sdk::Address destination, sdk::Address source, std::uint64_t size) {
  // Some drivers count a region's bytes in 32 bits.
  constexpr std::uint64_t longest = 1 << 30;
  for (std::uint64_t done = 0; done < size; done += longest) {
    const VkBufferCopy region{source.offset + done, destination.offset + done,
                              std::min(longest, size - done)};
    const std::array accesses{Access{device_address(destination) + done, region.size, true},
                              Access{device_address(source) + done, region.size, false}};
    add(Copy{memory_of(destination).buffer(), memory_of(source).buffer(), region}, accesses,
        context_.adapter().seconds_for_bytes(2 * region.size));
  }
}

void CommandSink::transform(const sdk::Transform& transform) {
  record_transform(*this, context_.adapter(), pipelines_, transform);
}

void CommandSink::run(const Pass& pass, std::span<const std::byte> arguments,
                      std::span<const Access> accesses) {
  const DeviceInfo& device = context_.adapter().info;
  Dispatch dispatch{pass.pipeline, {arguments.begin(), arguments.end()}};
  if (pass.seconds <= max_submission_seconds) {
    dispatch.cubes = CubeCountSelection{pass.cubes, device.max_cube_count};
    return add(std::move(dispatch), accesses, pass.seconds);
  }

  // Each piece is one row of a grid, and has work for every multiprocessor.
  const double each = pass.seconds / static_cast<double>(pass.cubes);
  const auto fitting = static_cast<std::uint64_t>(max_submission_seconds / each);
  const std::uint64_t wanted = round_up(fitting + 1, 2 * device.multiprocessor_count);
  const std::uint64_t width = std::clamp<std::uint64_t>(
      std::min(wanted, pass.cubes), divide_up(pass.cubes, device.max_cube_count.y - 1),
      device.max_cube_count.x);
  dispatch.cubes = {static_cast<std::uint32_t>(width), 1, 1};
  for (; dispatch.first_y * width < pass.cubes; ++dispatch.first_y) {
    add(dispatch, accesses, each * static_cast<double>(width));
  }
}

void CommandSink::add(CommandList::Command command, std::span<const Access> accesses,
                      double seconds) {
  open(seconds).commands.add(std::move(command), accesses, seconds);
}

}  // namespace cubedock::vulkan
