#include "cuda_hip/user_code.hpp"

#include "cuda_hip/stream.hpp"

#include <array>
#include <utility>

namespace cubedock::gpu {
namespace {

[[noreturn]] void refuse_launch(const std::string& reason) {
  throw Error(ErrorCode::InvalidArgument, reason);
}

/// Unless it waits by itself, a launch does not start early, so it sees all that the kernels before
/// it wrote. Ours that follow it wait for its end before they touch memory, even if it lets them
/// start.
class UserKernel final : public sdk::Kernel {
 public:
  UserKernel(FunctionHandle function, Signature signature, std::uint64_t max_units,
             std::uint64_t spare_shared_memory, bool starts_early)
      : function_(function),
        signature_(std::move(signature)),
        max_units_(max_units),
        spare_shared_memory_(spare_shared_memory),
        starts_early_(starts_early) {}

  void launch(sdk::Stream& stream, const sdk::Launch& launch) override {
    check_limits(launch);
    // The driver takes a pointer to each value, so buffers' addresses follow those pointers.
    const std::size_t count = signature_.size();
    std::array<void*, 128> few;  // NOLINT(*-member-init): clearing it would cost more than it uses
    std::vector<void*> many(2 * count > few.size() ? 2 * count : 0);
    void** const words = many.empty() ? few.data() : many.data();
    for (std::size_t index = 0; index < count; ++index) {
      const sdk::Argument argument = launch.argument(index);
      check_size(index, argument);
      words[count + index] = pointer_to(argument.address);
      words[index] =
          argument.is_buffer() ? &words[count + index] : const_cast<void*>(argument.value);
    }
    const Grid grid{launch.cube_count, launch.cube_size,
                    static_cast<unsigned>(launch.shared_memory_size), 1, starts_early_};
    try {
      static_cast<Stream&>(stream).launch_unproven(function_, grid, words);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Internal) throw;
      refuse_launch(std::string{"the kernel's code requires another cube size or count: "} +
                    error.what());
    }
  }

 private:
  void check_limits(const sdk::Launch& launch) const {
    using std::to_string;
    if (launch.argument_count() != signature_.size()) {
      refuse_launch("the kernel takes " + to_string(signature_.size()) + " arguments, not " +
                    to_string(launch.argument_count()));
    }
    const auto [x, y, z] = launch.cube_size;
    if (const std::uint64_t units = std::uint64_t{x} * y * z; units > max_units_) {
      refuse_launch("a cube has " + to_string(units) +
                    " units, and the kernel's registers and launch bounds limit it to " +
                    to_string(max_units_));
    }
    if (launch.shared_memory_size > spare_shared_memory_) {
      refuse_launch("a cube asks for " + to_string(launch.shared_memory_size) +
                    " bytes of shared memory, and beside what the kernel declares the limit is " +
                    to_string(spare_shared_memory_));
    }
  }

  void check_size(std::size_t index, const sdk::Argument& argument) const {
    using std::to_string;
    if ((argument.is_buffer() ? sizeof(void*) : argument.size) == signature_[index]) return;
    refuse_launch(
        "argument " + to_string(index + 1) + " is " +
        (argument.is_buffer() ? "a buffer" : "a scalar of " + to_string(argument.size) + " bytes") +
        ", and the kernel takes " + to_string(signature_[index]) + " bytes there");
  }

  FunctionHandle function_;
  Signature signature_;
  std::uint64_t max_units_;
  std::uint64_t spare_shared_memory_;
  bool starts_early_;
};

}  // namespace

std::unique_ptr<sdk::Kernel> UserModule::create_kernel(const std::string& name) {
  const Context& context = module_.context();
  const Context::Scope scope{context};
  const FunctionHandle function = module_.function(name);
  return std::make_unique<UserKernel>(function, read_signature_(function, name),
                                      context.driver.attribute(function, Driver::max_units),
                                      module_.spare_shared_memory(function), starts_early_);
}

}  // namespace cubedock::gpu
