#include "cpu/machine_code.hpp"

#include "cpu/launch.hpp"
#include "cpu/memory.hpp"

#include <fmt/format.h>

#include <cstring>

namespace cubedock::cpu {
namespace {

class MachineModule final : public sdk::Module {
 public:
  explicit MachineModule(std::string_view content) : mapping_(content.size()) {
    mapping_.commit(0, content.size());
    std::memcpy(mapping_.data(), content.data(), content.size());
    mapping_.make_executable(content.size());
  }

  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    return std::make_unique<Kernel>(name,
                                    *reinterpret_cast<const sdk::MachineCode*>(mapping_.data()));
  }

 private:
  Mapping mapping_;
};

}  // namespace

KernelTarget kernel_target_for([[maybe_unused]] std::uint64_t vector_bits) {
#ifdef __x86_64__
  // Highway takes such vectors only where the processor has the rest of that level too.
  if (vector_bits >= 256) {
    return {
        .target = "x86_64",
        .format = "x86_64",
        .level = vector_bits < 512                      ? 3U
                 : __builtin_cpu_supports("avx512vnni") ? 5U
                                                        : 4U,
        .plane_size = static_cast<std::uint32_t>(vector_bits / 32),
        .features = kernel_f64 | kernel_i64_atomics | kernel_f32_atomic_add | kernel_packed_dot};
  }
#endif
  return {};
}

std::unique_ptr<sdk::Module> load_machine_code(std::string_view content,
                                               const KernelTarget& target) {
  sdk::MachineCode header;
  if (content.size() >= sizeof header) std::memcpy(&header, content.data(), sizeof header);
  if (header.magic != sdk::MachineCode::x86_64 || header.size != content.size() ||
      header.entry < sizeof header || header.entry >= header.size) {
    throw Error(ErrorCode::InvalidArgument, "it is not the whole of a kernel's code for x86_64");
  }
  if (header.level > target.level) {
    const auto name_of = [](std::uint32_t level) {
      return level == 5 ? "x86-64-v4 with VNNI" : fmt::format("x86-64-v{}", level);
    };
    throw Error(ErrorCode::Unsupported, fmt::format("it is code for {}, and the device runs {}",
                                                    name_of(header.level), name_of(target.level)));
  }
  return std::make_unique<MachineModule>(content);
}

}  // namespace cubedock::cpu
