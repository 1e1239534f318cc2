#include "execution/tensors/moves.hpp"

#include "execution/kernels/missing_target.hpp"
#include "execution/tensors/copy_kernels.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cubedock::detail {
namespace {

/// The type itself if the transform extension has it, or else one of the same size that it has.
DType transform_dtype(DType dtype) {
  if (dtype <= DType::I32) return dtype;
  return size_of(dtype) == 1 ? DType::I8 : size_of(dtype) == 4 ? DType::I32 : DType::F64;
}

bool has_transform(const Driver& driver, DType destination, DType source) {
  return driver.transform && (destination == source || std::max(destination, source) <= DType::I32);
}

cubedock_strided to_abi(const View& view) {
  cubedock_strided side{.address = view.block != nullptr ? view.address() : cubedock_address{},
                        .dtype = static_cast<std::uint64_t>(transform_dtype(view.dtype)),
                        .strides = {}};
  std::copy_n(view.strides.begin(), view.rank, side.strides);
  return side;
}

void transform(const Driver& driver, const Command& command, const View& destination,
               const View& source, std::uint64_t fill_bits = 0) {
  cubedock_transform transform{sizeof transform,    destination.rank, {},
                               to_abi(destination), to_abi(source),   fill_bits};
  std::ranges::copy(destination.extents(), transform.shape);
  driver.call(source.block != nullptr ? "copy a tensor" : "fill a tensor", command.slots.transform,
              command.stream, &transform);
}

Command begin_copy(StreamState& stream, const CommandLabel& label, const View& destination,
                   const View& source) {
  return stream.begin(
      label, std::array<BlockAccess, 2>{{{source.block, false}, {destination.block, true}}});
}

/// One plain copy for each contiguous run.
std::uint64_t copy_runs(StreamState& stream, const CommandLabel& label, const View& destination,
                        const View& source) {
  const Command command = begin_copy(stream, label, destination, source);
  const std::size_t last = destination.rank - 1;
  const bool has_runs = destination.strides[last] == 1 && source.strides[last] == 1;
  const std::uint64_t size = size_of(source.dtype) * (has_runs ? source.shape[last] : 1);
  for_each_index(source.shape, has_runs ? last : source.rank, [&](const Extents& index) {
    const auto address = [&](const View& view) {
      return cubedock_address{view.address().memory,
                              view.address().offset + offset_of(view, index)};
    };
    stream.driver().call("copy memory", command.slots.copy, command.stream, address(destination),
                         address(source), size);
  });
  return command.position;
}

/// By the plugin's transform, unless that lacks the types, declines them or is slower.
std::uint64_t copy_on_device(StreamState& stream, const CommandLabel& label,
                             const View& destination, const View& source) {
  const Driver& driver = stream.driver();
  const bool has_kernel = can_copy_by_kernel(driver, destination.dtype, source.dtype);
  // A list would hear of a declined conversion only as it is replayed.
  const bool must_not_ask =
      has_kernel && ((destination.dtype != source.dtype && stream.records_list()) ||
                     converts_sooner_by_kernel(driver, destination, source));
  if (has_transform(driver, destination.dtype, source.dtype) && !must_not_ask) {
    Command command = begin_copy(stream, label, destination, source);
    try {
      transform(driver, command, destination, source);
      return command.position;
    } catch (const Error& refusal) {
      if (!has_kernel || refusal.code() != ErrorCode::Unsupported) throw;
      command.withdraw();
    }
  }
  return copy_by_kernel(stream, label, destination, source);
}

/// For a device whose kernels cannot reach staging memory: it is mirrored in the device's own.
std::uint64_t copy_through_mirror(StreamState& stream, const CommandLabel& label,
                                  const View& destination, const View& source) {
  const bool is_upload = stream.device().owns(*destination.block);
  const View& staged = is_upload ? source : destination;
  Buffer buffer;
  try {
    buffer = stream.allocate(staged.span());
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory || destination.dtype != source.dtype) throw;
    return copy_runs(stream, label, destination, source);
  }
  const View mirror{Access::block(buffer), 0, staged.dtype, staged.rank, staged.shape,
                    staged.strides};
  const auto bytes = [](const View& view) {
    return View{view.block, view.offset, DType::I8, 1, {view.span()}, {1}};
  };
  if (is_upload) {
    copy_runs(stream, label, bytes(mirror), bytes(staged));
    return copy_on_device(stream, label, destination, mirror);
  }
  copy_on_device(stream, label, mirror, source);
  return copy_runs(stream, label, bytes(staged), bytes(mirror));
}

}  // namespace

std::string describe(const StreamState& stream, const View& view) {
  if (!stream.device().timeline) return {};
  return fmt::format("{} bytes of {}", view.dense_size(), to_string(view.dtype));
}

void simplify(View& destination, View& source) {
  for (std::size_t sorted = 1; sorted < destination.rank; ++sorted) {
    for (std::size_t axis = sorted;
         axis > 0 && destination.strides[axis - 1] < destination.strides[axis]; --axis) {
      for (View* view : {&destination, &source}) {
        std::swap(view->shape[axis - 1], view->shape[axis]);
        std::swap(view->strides[axis - 1], view->strides[axis]);
      }
    }
  }
  collapse(std::array{&destination, &source});
}

void check_converts(const Driver& driver, DType destination, DType source) {
  if (destination == source || has_transform(driver, destination, source) ||
      can_copy_by_kernel(driver, destination, source)) {
    return;
  }
  fail_without_kernel(
      driver, fmt::format("conversions from {} to {}", to_string(source), to_string(destination)));
}

std::uint64_t issue_copy(StreamState& stream, View destination, View source,
                         std::string_view name) {
  const DeviceContext& device = stream.device();
  const Driver& driver = device.driver;
  simplify(destination, source);
  const std::string detail = describe(stream, destination);
  const CommandLabel label{name, detail};

  const DType dtype = source.dtype;
  if (destination.dtype == dtype &&
      ((destination.is_contiguous() && source.is_contiguous()) ||
       !(driver.transform || can_copy_by_kernel(driver, dtype, dtype)))) {
    return copy_runs(stream, label, destination, source);
  }
  if (driver.info.host_memory_is_for_copies &&
      !(device.owns(*destination.block) && device.owns(*source.block))) {
    return copy_through_mirror(stream, label, destination, source);
  }
  return copy_on_device(stream, label, destination, source);
}

bool try_issue_fill(StreamState& stream, View destination, std::uint64_t bits) {
  const Driver& driver = stream.driver();
  View nothing{.dtype = destination.dtype, .rank = destination.rank, .shape = destination.shape};
  simplify(destination, nothing);
  const std::string detail = describe(stream, destination);
  if (driver.transform) {
    const Command command =
        stream.begin({"fill", detail}, std::array{BlockAccess{destination.block, true}});
    transform(driver, command, destination, nothing, bits);
    return true;
  }
  if (!can_copy_by_kernel(driver, destination.dtype, destination.dtype)) return false;
  fill_by_kernel(stream, {"fill", detail}, destination, bits);
  return true;
}

}  // namespace cubedock::detail
