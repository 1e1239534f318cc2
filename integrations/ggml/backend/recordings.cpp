#include "backend/recordings.hpp"

#include "graph/nodes.hpp"

#include <ggml-impl.h>

#include <algorithm>

namespace cubedock::ggml {
namespace {

/// A model that is partly on the CPU comes as a small graph for each layer, so nodes count and not
/// graphs. This is enough for about 16 tokens' worth of 32 layers.
constexpr std::size_t most_signature_bytes = 8 << 20;
constexpr std::uint64_t most_scratch_bytes = 64 << 20;

std::string signature_of(const ggml_cgraph& graph) {
  std::string bytes;
  const auto describe = [&](Node node) {
    bytes.append(reinterpret_cast<const char*>(node), offsetof(ggml_tensor, name));
  };
  for (int index = 0; index < graph.n_nodes; ++index) {
    const Node node = graph.nodes[index];
    const int uses = graph.use_counts != nullptr ? ggml_node_get_use_count(&graph, index) : 0;
    const std::array<std::uintptr_t, 3> identity{reinterpret_cast<std::uintptr_t>(node),
                                                 static_cast<std::uintptr_t>(uses),
                                                 static_cast<std::uintptr_t>(node->flags)};
    bytes.append(reinterpret_cast<const char*>(identity.data()), sizeof identity);
    if (!is_computed(node)) continue;
    describe(node);
    for_each_source(node, describe);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<Recordings::Entry> Recordings::entry_for(const ggml_cgraph& graph) {
  auto found = entries_.end();
  if (graph.uid != 0) found = std::ranges::find(entries_, graph.uid, &Entry::uid);
  if (found == entries_.end()) {
    std::string signature = signature_of(graph);
    found = std::ranges::find(entries_, signature, &Entry::signature);
    if (found == entries_.end()) {
      signature.shrink_to_fit();
      found = entries_.insert(found, std::make_shared<Entry>(Entry{std::move(signature)}));
    }
    (*found)->uid = graph.uid;
  }
  entries_.splice(entries_.begin(), entries_, found);

  std::uint64_t size = 0, scratch = 0;
  const auto surplus = std::find_if(std::next(found), entries_.end(), [&](const auto& entry) {
    size += entry->signature.size() + sizeof(Entry);
    scratch += entry->scratch_size;
    return size > most_signature_bytes || scratch > most_scratch_bytes;
  });
  entries_.erase(surplus, entries_.end());
  return *found;
}

}  // namespace cubedock::ggml
