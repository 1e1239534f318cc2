#include "cases/translated.hpp"

#include "loader/backend.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <utility>

namespace cubedock::conform {
namespace {

std::vector<lang::Given> as_given(const std::vector<Passed>& arguments) {
  std::vector<lang::Given> given;
  given.reserve(arguments.size());
  for (const auto& [dtype, shape, strides, address, number] : arguments) {
    given.push_back({.is_tensor = !number,
                     .dtype = dtype,
                     .number = number.value_or(false),
                     .shape = shape,
                     .strides = strides,
                     .offset = address.offset,
                     .is_alone = true});
  }
  return given;
}

/// From the aligned address before the tensor, to its end.
cubedock_argument as_buffer(const Passed& tensor, bool writes, std::uint64_t alignment) {
  std::uint64_t span = 1;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    span += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  const std::uint64_t before = tensor.address.offset % alignment;
  return {writes ? CUBEDOCK_ARGUMENT_WRITE : CUBEDOCK_ARGUMENT_READ,
          before + span * size_of(tensor.dtype),
          nullptr,
          {tensor.address.memory, tensor.address.offset - before}};
}

}  // namespace

KernelTarget target_of(const Subject& subject) {
  const cubedock_kernel_target_extension& table = subject.kernel_target.table;
  if (!subject.kernel_target.present()) {
    throw Skip{"the device lacks " CUBEDOCK_EXTENSION_KERNEL_TARGET};
  }
  if (table.target == nullptr || table.format == nullptr) {
    throw Failure{"the kernel target has no name or no format", rules::complete};
  }
  return sdk::detail::from_abi(table);
}

Translated::Translated(const Subject& subject, lang::Definition definition,
                       const std::array<std::uint64_t, 3>& cube_count, CubeSize cube_size,
                       const std::vector<Passed>& example) try
    : definition_(std::move(definition)),
      cube_count_(cube_count),
      cube_size_(cube_size),
      device_(detail::device_info_of(subject.info)) {
  const std::vector<lang::Given> given = as_given(example);
  const lang::Invocation invocation{definition_, device_, cube_count, cube_size, given};
  translation_ = lang::translate(definition_, invocation.signature, device_, target_of(subject));
  require(translation_.overflow.empty(), "max_argument_size is too small for {}", name());
} catch (const Error& refusal) {
  throw Failure{refusal.what(), "The host can generate code for the target and the limits."};
}

Outcome Translated::launch(const Subject& subject, cubedock_stream* stream, cubedock_kernel* kernel,
                           const std::vector<Passed>& arguments, bool surplus) const {
  const std::vector<lang::Given> given = as_given(arguments);
  const lang::Invocation invocation{definition_, device_, cube_count_, cube_size_, given};
  const lang::ir::Program& program = translation_.program;
  std::vector<cubedock_argument> passed;
  for (const lang::ir::Memory& memory : program.memories) {
    if (memory.space != lang::ir::Space::Global) break;
    passed.push_back(
        as_buffer(arguments[memory.source.index], memory.is_written, device_.argument_alignment));
  }
  std::vector<std::uint64_t> values(program.parameters.size() + 1);
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    values[i] = invocation.value_of(program.parameters[i]);
    passed.push_back({CUBEDOCK_ARGUMENT_SCALAR, size_of(program.parameters[i].type), &values[i]});
  }
  if (surplus) passed.push_back({CUBEDOCK_ARGUMENT_SCALAR, 4, &values.back()});

  const auto [x, y, z] = invocation.launched;
  const cubedock_launch launch{.cube_count = {x, y, z},
                               .cube_size = {program.cube_size, 1, 1},
                               .shared_memory_size = translation_.code.shared_memory_size,
                               .arguments = passed.data(),
                               .argument_count = passed.size()};
  Outcome outcome = subject.modules.launch.attempt(stream, kernel, subject.sized(launch));
  // A plugin that has kept a pointer finds something else behind it.
  for (volatile std::uint64_t& value : values) value = 0xdeadbeef;
  return outcome;
}

}  // namespace cubedock::conform
