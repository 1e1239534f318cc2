#include "cuda_hip/device.hpp"

CUBEDOCK_DECLARE_IMAGE(transform);

namespace cubedock::gpu {

Device::Device(const Driver& driver, const DeviceFigures& figures)
    : context_(driver, figures.ordinal), figures_(figures) {
  // All the portable kernels are compiled for the same cards, so one speaks for the rest.
  try {
    context_.fit_to_code(figures_, function(cubedock_image_transform, "lines_copy1"));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::DeviceLost) throw;
    throw Error(ErrorCode::Unavailable, "the card is " + figures.target +
                                            ", and does not load the plugin's code, which is for " +
                                            Vendor::targets() + ": " + error.what());
  }
}

FunctionHandle Device::function(Image image, const std::string& name) {
  const std::scoped_lock lock{mutex_};
  FunctionHandle& function = functions_[{image, name}];
  if (function != nullptr) return function;

  const auto load = [&](ModuleHandle* module) { context_.driver.load_module(module, image); };
  function =
      modules_.try_emplace(image, context_, figures_.info, load).first->second.function(name);
  return function;
}

bool Device::connect(const Device& peer) {
  const std::scoped_lock lock{mutex_};
  const int ordinal = peer.context_.ordinal();
  if (!connections_.contains(ordinal)) {
    connections_.emplace(ordinal, context_.enable_access_to(peer.context_));
  }
  return connections_.at(ordinal);
}

}  // namespace cubedock::gpu
