// The cards, and the rules that CUDA and HIP have in common. A vendor's functions are thin over it.
#pragma once

#include "driver/cards.hpp"
#include "driver/objects.hpp"

#include <deque>
#include <set>

namespace cubedock::mock {

struct Grid {
  std::array<unsigned, 3> cubes, units;
  unsigned shared_memory_size = 0;
  unsigned cluster_size = 1;
  bool starts_early = false;
};

class Machine {
 public:
  explicit Machine(Settings given) : settings(std::move(given)), memory(settings.memory_size) {}

  [[nodiscard]] Card card(int device) const;
  [[nodiscard]] bool are_linked(int device, int owner) const;
  void enable_access(int device, int owner);

  /// Null and the legacy handle are the default stream of the thread's device.
  [[nodiscard]] Stream& stream(const void* handle);
  /// Where `may_stage`, memory that the stream's card cannot reach goes through the host.
  void copy(Stream& stream, Address destination, Address source, std::uint64_t size,
            bool may_stage);
  void fill(Stream& stream, Address destination, int value, std::uint64_t size);
  void launch(Stream& stream, const Function& function, const Grid& grid, void** arguments);

  void record(Event& event, Stream& stream);
  void wait(Stream& stream, const Event& event);
  void query(const Event& event) const;
  void synchronize(const Event& event);
  [[nodiscard]] float milliseconds_between(const Event& start, const Event& end) const;

  /// Unless `is_relaxed`, it lets no thread make an unsafe call meanwhile.
  void begin_capture(Stream& stream, bool is_relaxed = true);
  /// For an allocation, a release or a wait, by a thread that has not said that it means it.
  void refuse_during_strict_captures();
  [[nodiscard]] Graph& end_capture(Stream& stream);
  [[nodiscard]] Executable& instantiate(const Graph& graph);
  void replay(Stream& stream, const Executable& executable);

  [[nodiscard]] Function& function(Module& module, const std::string& name);
  void unload(const void* module);

  void hold(bool is_held);
  void run_all();
  /// After a fault, as the vendors say, only a new process can go on.
  void require_health() const;

  const Settings settings;
  AddressSpace memory;
  Objects objects;
  std::deque<Launch> launches;
  Traffic traffic;
  bool has_faulted = false;

 private:
  void issue(Stream& stream, Node node, const std::shared_ptr<Command>& also_after = nullptr);
  void run(Command& command);

  std::map<int, Stream> default_streams_;
  std::vector<std::shared_ptr<Command>> pending_;
  std::set<Stream*> strict_captures_;
  std::uint64_t captures_ = 0;
  bool is_held_ = false;
};

/// The bytes of each argument.
[[nodiscard]] std::vector<std::string> copy_arguments(const Kernel& kernel, void** arguments);

/// Each vendor defines these two. `CUBEDOCK_MOCK_CARDS`, a list with commas, overrides the cards.
[[nodiscard]] Settings default_settings();
[[nodiscard]] int& current_device();
/// Like the device, it is the calling thread's.
[[nodiscard]] int& last_error();

/// Runs the body of a driver's function, one at a time, and gives its status. With
/// `CUBEDOCK_MOCK_LOG` set, it prints the rule behind each failure.
[[nodiscard]] int status_of(const std::function<void(Machine&)>& body);

}  // namespace cubedock::mock
