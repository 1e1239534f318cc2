#include "cuda_hip/module.hpp"

namespace cubedock::gpu {

FunctionHandle Module::function(const std::string& name) const {
  const Context& context = module_.context();
  const Context::Scope scope{context};
  FunctionHandle function = nullptr;
  const Result result =
      context.driver.get_function.unchecked(&function, module_.get(), name.c_str());
  if (result == Driver::not_found) {
    throw Error(ErrorCode::InvalidArgument,
                "the code has no kernel '" + name + "'; a kernel must be extern \"C\"");
  }
  context.driver.get_function.check(result);
  context.allow_shared_memory(function, spare_shared_memory(function));
  return function;
}

std::uint64_t Module::spare_shared_memory(FunctionHandle function) const {
  return max_shared_memory_size_ -
         context().driver.attribute(function, Driver::declared_shared_memory);
}

}  // namespace cubedock::gpu
