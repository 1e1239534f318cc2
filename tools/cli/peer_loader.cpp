#include "peer_loader.hpp"

#include "io/text.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace cubedock::tool {
namespace {

template <class Peer>
std::unique_ptr<Peer> load(std::string_view word, const std::vector<std::string_view>& names,
                           const char* entry_name, const PeerDevice& device) {
  const std::string_view name = names[find_word("peer", word, names)];
  const std::filesystem::path tool = std::filesystem::read_symlink("/proc/self/exe");
  const std::filesystem::path file =
      tool.parent_path().parent_path() / "lib/cubedock-peers" / fmt::format("{}.so", name);
  if (!std::filesystem::exists(file)) {
    throw Error(ErrorCode::Unavailable,
                fmt::format("the {} peer was not built, as its library was not found; "
                            "`tools/dev peers` installs and builds it",
                            name));
  }
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, entry_name) : nullptr;
  if (entry == nullptr) {
    throw Error(ErrorCode::Unavailable,
                fmt::format("cannot load the {} peer: {}", name, dlerror()));
  }
  try {
    return std::unique_ptr<Peer>{reinterpret_cast<Peer* (*)(const PeerDevice&)>(entry)(device)};
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("cannot start the {} peer: {}", name, error.what()));
  }
}

}  // namespace

PeerDevice describe_for_peer(const Runtime& runtime, const Device& device) {
  PeerDevice described{.name = device.info().name,
                       .index = std::stoul(device.id().substr(device.id().rfind(':') + 1)),
                       .threads = device.info().multiprocessor_count};
  for (const BackendConfig& backend : runtime.config().backends) {
    const auto threads = backend.options.find("threads");
    if (backend.name != device.backend() || threads == backend.options.end()) continue;
    if (const auto count = std::strtoull(threads->second.c_str(), nullptr, 10); count > 0) {
      described.threads = count;
    }
  }
  return described;
}

std::unique_ptr<MatmulPeer> load_matmul_peer(std::string_view name, const PeerDevice& device) {
  return load<MatmulPeer>(name, {"cublas", "ggml-vulkan", "openblas"},
                          "cubedock_create_matmul_peer", device);
}

std::unique_ptr<AllocatorPeer> load_allocator_peer(std::string_view name,
                                                   const PeerDevice& device) {
  return load<AllocatorPeer>(name, {"cuda-async"}, "cubedock_create_allocator_peer", device);
}

}  // namespace cubedock::tool
