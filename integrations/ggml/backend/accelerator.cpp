#include "backend/accelerator.hpp"

#include "graph/plan.hpp"

#include <cubedock/config.hpp>

#include <ggml-impl.h>

#include <utility>

namespace cubedock::ggml {
namespace {

/// A recording keeps all its steps' scratch memory. A graph that takes more has long steps, which
/// the host can keep ahead of.
constexpr std::uint64_t most_recorded_scratch = 16 << 20;

/// Past this, the extra copy would cost more than a command does.
constexpr std::size_t most_gathered_bytes = 128 << 10;

/// A recording would be one slice of it.
bool has_timeline(const Device& device) { return !device.config().log.value().timeline.empty(); }

}  // namespace

Accelerator::Accelerator(const Device& opened)
    : device(opened),
      stream_(opened.create_stream()),
      has_language_(std::ranges::count(opened.extensions(), "cubedock.kernel_target") != 0) {}

bool Accelerator::supports(Node node) const {
  return has_language_ ? can_compute(device.info(), node) : !has_work(node);
}

const Stream& Accelerator::stream() {
  if (const Gathered all = std::exchange(gathered_, {}); !all.bytes.empty())
    stream_.upload_into(all.buffer, all.bytes, all.offset);
  return stream_;
}

const PinnedMemory* Accelerator::pinned_around(std::span<const std::byte> data) const {
  const auto found = std::ranges::find_if(
      pinned, [&](const PinnedMemory& memory) { return memory.contains(data); });
  return found != pinned.end() ? &*found : nullptr;
}

void Accelerator::upload(const Buffer& buffer, std::uint64_t offset,
                         std::span<const std::byte> source) {
  if (const PinnedMemory* memory = pinned_around(source))
    return memory->upload_into(stream(), buffer, source, offset);
  stream().upload_into(buffer, source, offset);
}

void Accelerator::download(const Buffer& buffer, std::uint64_t offset,
                           std::span<std::byte> destination) {
  if (const PinnedMemory* memory = pinned_around(destination))
    return memory->download_into(stream(), destination, buffer, offset);
  stream().download_into(destination, buffer, offset);
}

void Accelerator::gather_upload(const Buffer& buffer, std::uint64_t offset,
                                std::span<const std::byte> source, std::uint64_t padding) {
  std::vector<std::byte>& bytes = gathered_.bytes;
  if (bytes.size() + source.size() > most_gathered_bytes) return upload(buffer, offset, source);
  if (buffer != gathered_.buffer || offset != gathered_.offset + bytes.size()) {
    static_cast<void>(stream());
    gathered_ = {buffer, offset};
  }
  bytes.insert(bytes.end(), source.begin(), source.end());
  bytes.resize(std::min(bytes.size() + padding, buffer.size() - gathered_.offset));
}

void Accelerator::forget_graphs() {
  recordings_.clear();
  static_cast<void>(stream());
}

void Accelerator::compute(const ggml_cgraph& graph) {
  is_computing_ = true;
  // A first run may unpack weights, and with that drop this entry.
  const std::shared_ptr<Recordings::Entry> entry = recordings_.entry_for(graph);
  if (std::exchange(entry->may_record, false)) record(graph, *entry);
  if (entry->recording) return stream().replay(*entry->recording);

  const Plan plan{device.info(), graph};
  const std::uint64_t scratch = plan.issue(stream(), formulas_);
  entry->may_record =
      plan.step_count() > 1 && scratch <= most_recorded_scratch && !has_timeline(device);
}

/// Where memory is too short for a recording, the graph may still run without one.
void Accelerator::record(const ggml_cgraph& graph, Recordings::Entry& entry) try {
  const Plan plan{device.info(), graph};
  const auto in_use = [&] { return device.memory_usage().total.bytes_in_use; };
  const std::uint64_t before = in_use();
  entry.recording = device.record([&](const Stream& recorder) { plan.issue(recorder, formulas_); });
  entry.scratch_size = std::max(in_use(), before) - before;
  GGML_LOG_DEBUG("cubedock: recorded %zu nodes as %zu steps\n", plan.node_count(),
                 plan.step_count());
} catch (const Error& error) {
  if (error.code() != ErrorCode::OutOfMemory) throw;
  forget_graphs();
}

void Accelerator::finish() {
  if (std::exchange(is_computing_, false)) stream_.synchronize();
}

}  // namespace cubedock::ggml
