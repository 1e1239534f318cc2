#include "driver/machine.hpp"

#include "driver/stand_ins.hpp"

#include <bit>
#include <cstdio>
#include <cstring>

namespace cubedock::mock {
namespace {

constexpr std::size_t launches_kept = 64;

std::uint64_t product(const std::array<unsigned, 3>& sizes) {
  return std::uint64_t{sizes[0]} * sizes[1] * sizes[2];
}

void check_launch(const Stream& stream, const Function& function, const Grid& grid) {
  require(function.device == stream.device, "a kernel runs where it was loaded",
          Status::InvalidHandle);
  require(product(grid.cubes) != 0 && product(grid.units) != 0, "a launch is not empty");
  require(grid.cubes[0] < 1U << 31 && grid.cubes[1] <= 65535 && grid.cubes[2] <= 65535,
          "a grid is within the card's limits");
  require(product(grid.units) <= function.kernel.max_units, "a cube is within the kernel's bounds");
  require(grid.shared_memory_size <= function.allowed_shared_memory,
          "shared memory is within what the kernel is allowed");
  require(grid.cluster_size <= 8 && grid.cubes[0] % grid.cluster_size == 0,
          "a cluster has up to 8 cubes, and divides the grid");
}

void require_no_capture(Stream& stream) {
  if (!stream.captured) return;
  stream.is_capture_spoiled = true;
  throw Failure{Status::CaptureUnsupported, "a capture holds only copies, fills and launches"};
}

}  // namespace

Card Machine::card(int device) const {
  require(device >= 0 && device < std::ssize(settings.targets), "the device exists",
          Status::InvalidDevice);
  return card_of(settings.targets[device]);
}

bool Machine::are_linked(int device, int owner) const {
  for (const int each : {device, owner}) static_cast<void>(card(each));
  return device != owner && settings.has_peer_links;
}

void Machine::enable_access(int device, int owner) {
  require(are_linked(device, owner), "peers have a link", Status::PeerAccessUnsupported);
  require(!settings.has_too_many_peers, "the bus has room for a peer", Status::TooManyPeers);
  require(memory.enable_access(device, owner), "access is enabled once",
          Status::PeerAccessAlreadyEnabled);
}

Stream& Machine::stream(const void* handle) {
  if (std::bit_cast<Address>(handle) > 1) return objects.get<Stream>(handle);
  Stream& stream = default_streams_[current_device()];
  stream.device = current_device();
  return stream;
}

void Machine::copy(Stream& stream, Address destination, Address source, std::uint64_t size,
                   bool may_stage) {
  const int to = memory.region_at(destination).physical->device;
  const int from = memory.region_at(source).physical->device;
  const auto work = [=, this, device = stream.device] {
    const bool is_direct =
        memory.can_access(device, destination, size) && memory.can_access(device, source, size);
    require_on_card(is_direct || (may_stage && memory.can_access(to, destination, size) &&
                                  memory.can_access(from, source, size)),
                    "a copy touches only memory that is mapped");
    std::memcpy(std::bit_cast<void*>(destination), std::bit_cast<void*>(source), size);
    if (to == from) return;
    (is_direct && to != host && from != host ? traffic.between_peers : traffic.with_host) += size;
  };
  issue(stream, {work});
}

void Machine::fill(Stream& stream, Address destination, int value, std::uint64_t size) {
  issue(stream, {[=, this, device = stream.device] {
          memory.touch(device, std::bit_cast<void*>(destination), size);
          std::memset(std::bit_cast<void*>(destination), value, size);
        }});
}

void Machine::launch(Stream& stream, const Function& function, const Grid& grid, void** arguments) {
  try {
    check_launch(stream, function, grid);
  } catch (const Failure&) {
    stream.is_capture_spoiled = true;
    throw;
  }
  issue(stream, {{},
                 &function,
                 {function.name, stream.device, product(grid.cubes), product(grid.units),
                  grid.shared_memory_size, grid.cluster_size, grid.starts_early,
                  copy_arguments(function.kernel, arguments)}});
}

void Machine::record(Event& event, Stream& stream) {
  require(event.device == stream.device, "an event is recorded on its own device",
          Status::InvalidHandle);
  require_no_capture(stream);
  issue(stream, {});
  event.recorded = stream.last;
}

void Machine::wait(Stream& stream, const Event& event) {
  require_no_capture(stream);
  issue(stream, {}, event.recorded);
}

void Machine::query(const Event& event) const {
  require(!event.recorded || event.recorded->finished_at, "the work has finished",
          Status::NotReady);
}

void Machine::synchronize(const Event& event) {
  if (event.recorded) run(*event.recorded);
  require_health();
}

float Machine::milliseconds_between(const Event& start, const Event& end) const {
  for (const Event* event : {&start, &end}) {
    require(event->has_timing && event->recorded && event->device == start.device,
            "timed events are recorded, with timing, on one device", Status::InvalidHandle);
    query(*event);
  }
  using Milliseconds = std::chrono::duration<float, std::milli>;
  return Milliseconds{*end.recorded->finished_at - *start.recorded->finished_at}.count();
}

void Machine::begin_capture(Stream& stream, bool is_relaxed) {
  require(!stream.captured, "a stream captures one graph at a time", Status::IllegalState);
  stream.captured.emplace();
  stream.is_capture_spoiled = false;
  stream.capture_id = ++captures_;
  if (!is_relaxed) strict_captures_.insert(&stream);
}

void Machine::refuse_during_strict_captures() {
  for (Stream* stream : strict_captures_) stream->is_capture_spoiled = true;
  require(strict_captures_.empty(), "nothing allocates, frees or waits during a strict capture",
          Status::CaptureUnsupported);
}

Graph& Machine::end_capture(Stream& stream) {
  require(stream.captured.has_value(), "the stream is capturing", Status::IllegalState);
  strict_captures_.erase(&stream);
  std::vector<Node> nodes = *std::exchange(stream.captured, std::nullopt);
  require(!stream.is_capture_spoiled, "no call failed in the capture", Status::CaptureInvalidated);
  auto& graph = objects.create<Graph>(stream.device);
  graph.nodes = std::move(nodes);
  return graph;
}

Executable& Machine::instantiate(const Graph& graph) {
  auto& executable = objects.create<Executable>(graph.device);
  executable.nodes = graph.nodes;
  executable.originals = graph.nodes.data();
  return executable;
}

void Machine::replay(Stream& stream, const Executable& executable) {
  require_no_capture(stream);
  for (const Node& node : executable.nodes) issue(stream, node);
}

Function& Machine::function(Module& module, const std::string& name) {
  require(module.kernels.contains(name), "the module has the kernel", Status::NotFound);
  Function*& function = module.functions[name];
  if (function != nullptr) return *function;
  function = &objects.create<Function>(module.device);
  function->name = name;
  function->kernel = module.kernels.at(name);
  function->code_architecture = module.code_architecture;
  return *function;
}

void Machine::unload(const void* module) {
  for (const auto& [name, function] : objects.get<Module>(module).functions) {
    objects.destroy<Function>(function);
  }
  objects.destroy<Module>(module);
}

void Machine::hold(bool is_held) {
  is_held_ = is_held;
  if (!is_held) run_all();
}

void Machine::require_health() const {
  require_on_card(!has_faulted, "no earlier work has faulted");
}

void Machine::issue(Stream& stream, Node node, const std::shared_ptr<Command>& also_after) {
  if (stream.captured) return stream.captured->push_back(std::move(node));
  stream.last = std::make_shared<Command>(Command{{stream.last, also_after}, std::move(node)});
  pending_.push_back(stream.last);
  if (!is_held_) run_all();
}

void Machine::run(Command& command) {
  if (command.finished_at) return;
  for (const std::shared_ptr<Command>& earlier : std::exchange(command.follows, {})) {
    if (earlier) run(*earlier);
  }
  const Node node = std::exchange(command.node, {});
  try {
    if (node.work && !has_faulted) node.work();
    if (node.function != nullptr && !has_faulted) {
      static_cast<void>(objects.get<Function>(node.function));
      if (launches.size() == launches_kept) launches.pop_front();
      stand_in_for(launches.emplace_back(node.launch), memory);
    }
  } catch (const Failure& failure) {
    std::fprintf(stderr, "mock: %s faults, against the rule that %s\n",
                 node.function != nullptr ? node.launch.kernel.c_str() : "a command",
                 failure.rule.c_str());
    has_faulted = true;
  }
  command.finished_at = std::chrono::steady_clock::now();
}

void Machine::run_all() {
  for (const std::shared_ptr<Command>& command : std::exchange(pending_, {})) run(*command);
}

std::vector<std::string> copy_arguments(const Kernel& kernel, void** arguments) {
  std::vector<std::string> copies;
  for (const std::uint64_t size : kernel.parameter_sizes) {
    copies.emplace_back(static_cast<const char*>(*arguments++), size);
  }
  return copies;
}

}  // namespace cubedock::mock
