#include "cases/reverser.hpp"

#include "kernels/sources.hpp"

#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <utility>

namespace cubedock::conform {
namespace {

std::vector<Passed> reverser_arguments(cubedock_address output, cubedock_address input,
                                       std::uint32_t addend) {
  return {Passed::dense(DType::U32, Reverser::size / 4, output),
          Passed::dense(DType::U32, Reverser::size / 4, input),
          {.dtype = DType::U32, .number = std::int64_t{addend}}};
}

Code translate_reverser(const Subject& subject, std::uint64_t shared_memory_size) {
  using Words = lang::Tensor<std::uint32_t>;
  const auto words = std::max<std::uint64_t>(shared_memory_size / 16 * 4, Reverser::units);
  const auto reverse = [words](const Words& output, const Words& input,
                               const lang::Value<std::uint32_t>& addend) {
    const Words staged = lang::shared<std::uint32_t>({words});
    const lang::Index unit = lang::unit_pos(), at = lang::absolute_pos();
    const lang::Index place = lang::cube_pos(0) + 16 * lang::cube_pos(1) + 256 * lang::cube_pos(2);
    staged(words - Reverser::units + unit) = input(at);
    lang::barrier();
    output(at) = 3 * staged(words - 1 - unit) + addend + lang::cast<std::uint32_t>(place);
  };
  Code code = Code::of(
      subject,
      {subject, define("reverse", reverse), {5, 3, 2}, {8, 4, 2}, reverser_arguments({}, {}, 0)});
  if (target_of(subject).target == "c") {
    const std::string_view more = sources::needs_macro_and_header;
    code.content.insert(code.content.end() - 1, more.begin(), more.end());
  }
  return code;
}

/// Each buffer lies at that offset in memory of its own.
void expect_one_launch(const Subject& subject, const Reverser& kernel, std::uint64_t offset) {
  Stream stream{subject};
  const Bytes given = pattern(offset + Reverser::size, 1), before = pattern(given.size(), 2);
  const Memory input = stream.upload(given), output = stream.upload(before);
  kernel.launch(stream, output.at(offset), input.at(offset), 7).expect(CUBEDOCK_OK);
  const Bytes found = stream.read(output.at(), output.size);
  require(found != before, "launch succeeded, and the kernel wrote nothing");
  Bytes expected = before;
  const Bytes read(&given[offset], &given[offset] + Reverser::size);
  std::ranges::copy(Reverser::result_of(read, 7), &expected[offset]);
  expect_equal(found, expected, fmt::format("the output, with both buffers at offset {}", offset));
}

void diagnose_launches(const Subject& subject) try {
  for (const std::string_view form : reverser_forms(subject)) {
    const Reverser kernel{subject, form};
    for (const std::uint64_t offset : {0UL, argument_step(subject, Reverser::size)}) {
      try {
        expect_one_launch(subject, kernel, offset);
      } catch (Failure& failure) {
        subject.note("one launch of a kernel in {}", form);
        if (failure.rule.empty()) failure.rule = offset == 0 ? rules::launch : rules::offset;
        throw;
      }
    }
  }
} catch (const Skip&) {  // NOLINT(bugprone-empty-catch): the first failure stands
}

}  // namespace

std::vector<std::string_view> reverser_forms(const Subject& subject) {
  std::vector<std::string_view> forms{"callable", "shared_object", "glsl", "ptx", "cuda", "hip"};
  std::erase_if(forms, [&](std::string_view form) { return !lists_format(subject, form); });
  if (subject.kernel_target.present()) forms.push_back(in_the_language);
  if (forms.empty()) {
    throw Skip{"the device names no kernel target, and lists no format that the suite knows"};
  }
  return forms;
}

Code reverser_code(const Subject& subject, std::string_view form,
                   std::uint64_t shared_memory_size) {
  if (form == in_the_language) return translate_reverser(subject, shared_memory_size);
  if (form == "shared_object") {
    return {form, write_temporary_file({shared_object_start, shared_object_end})};
  }
  if (form == "callable") {
    return Code::of({nullptr, [](void*, const cubedock_cube* cube, cubedock_error*) {
                       reverse(cube);
                       return cubedock_status{CUBEDOCK_OK};
                     }});
  }
  return {form, form == "ptx" ? sources::ptx : form == "glsl" ? sources::glsl : sources::cuda};
}

Reverser::Reverser(const Subject& subject, std::string_view form)
    : Reverser(subject, reverser_code(subject, form).compiled(subject)) {}

Reverser::Reverser(const Subject& subject, const Code& binary)
    : loaded(subject, binary,
             binary.origin              ? binary.origin->name()
             : binary.format == "spirv" ? "main"
                                        : "reverse"),
      shared_memory_size(binary.origin || binary.format == "spirv" ? 0 : 4 * units),
      subject_(subject),
      origin_(binary.origin) {}

Outcome Reverser::launch(cubedock_stream* stream, cubedock_address output, cubedock_address input,
                         std::uint32_t addend, bool surplus) const {
  if (origin_) {
    return origin_->launch(subject_, stream, loaded.kernel,
                           reverser_arguments(output, input, addend), surplus);
  }
  const cubedock_argument scalar{CUBEDOCK_ARGUMENT_SCALAR, sizeof addend, &addend, {}};
  const std::array arguments{cubedock_argument{CUBEDOCK_ARGUMENT_WRITE, size, nullptr, output},
                             cubedock_argument{CUBEDOCK_ARGUMENT_READ, size, nullptr, input},
                             scalar, scalar};
  const cubedock_launch launch{.cube_count = {5, 3, 2},
                               .cube_size = {8, 4, 2},
                               .shared_memory_size = shared_memory_size,
                               .arguments = arguments.data(),
                               .argument_count = surplus ? 4U : 3U};
  Outcome outcome = subject_.modules.launch.attempt(stream, loaded.kernel, subject_.sized(launch));
  // A plugin that has kept a pointer finds something else behind it.
  static_cast<volatile std::uint32_t&>(addend) = 0xdeadbeef;
  return outcome;
}

Bytes Reverser::result_of(const Bytes& input, std::uint32_t addend) {
  Bytes output(size);
  for (std::uint32_t i = 0; i < units * cubes; ++i) {
    const std::uint32_t cube = i / units;
    std::uint32_t word = 0;
    std::memcpy(&word, &input[sizeof word * ((cube + 1) * units - 1 - i % units)], sizeof word);
    word = 3 * word + addend + cube % 5 + 16 * (cube / 5 % 3) + 256 * (cube / 15);
    std::memcpy(&output[sizeof word * i], &word, sizeof word);
  }
  return output;
}

std::uint64_t argument_step(const Subject& subject, std::uint64_t size) {
  const std::uint64_t alignment = std::max<std::uint64_t>(subject.info.argument_alignment, 16);
  return (size + alignment - 1) / alignment * alignment;
}

Cases with_launch_diagnosis(Cases cases) {
  for (Case& one : cases) {
    one.run = [run = std::move(one.run)](Subject& subject) {
      try {
        run(subject);
      } catch (const Failure&) {
        diagnose_launches(subject);
        throw;
      }
    };
  }
  return cases;
}

}  // namespace cubedock::conform
