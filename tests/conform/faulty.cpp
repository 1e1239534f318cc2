// The cpu plugin with the one fault that CUBEDOCK_TEST_FAULT names. Each fault replaces a slot or
// two.
#include "faulty_attention.hpp"
#include "sound_plugin.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

struct Tables {
  cubedock_plugin plugin;
  cubedock_virtual_memory_extension virtual_memory;
  cubedock_transform_extension transform;
  cubedock_timing_extension timing;
  cubedock_graphs_extension graphs;
  cubedock_peer_copies_extension peer_copies;
  cubedock_matmul_extension matmul;
  cubedock_modules_extension modules;
};

// Slots have no context.
Tables sound, faulty;
cubedock_host host;
cubedock_matmul_problem last_problem;

using Command = std::function<void(cubedock_error*)>;

/// Each stream's last command, which has been taken and not yet passed on. For one thread.
class HeldCommands {
 public:
  /// So many fences go ahead of a held command.
  int fences_ahead = 0;
  /// The next command of its kind goes ahead of it.
  bool is_overtaken = false;

  cubedock_status hold(cubedock_stream* stream, Command command, cubedock_error* error) {
    if (is_overtaken && held_.contains(stream)) std::exchange(command, nullptr)(error);
    pass_on(stream, error);
    if (command) held_[stream] = {std::move(command), fences_ahead};
    return CUBEDOCK_OK;
  }

  void pass_on(cubedock_stream* stream, cubedock_error* error) {
    if (const auto entry = held_.extract(stream)) entry.mapped().first(error);
  }

  void before_fence(cubedock_stream* stream, cubedock_error* error) {
    if (held_.contains(stream) && held_[stream].second-- == 0) pass_on(stream, error);
  }

 private:
  std::map<cubedock_stream*, std::pair<Command, int>> held_;
} held;

/// A held command starts only with the next copy or fence of its stream.
void pass_on_at_later_calls() {
  faulty.plugin.copy = [](auto* stream, auto to, auto from, auto size, auto* error) {
    held.pass_on(stream, error);
    return sound.plugin.copy(stream, to, from, size, error);
  };
  faulty.plugin.create_fence = [](auto* stream, auto** fence, auto* error) {
    held.before_fence(stream, error);
    return sound.plugin.create_fence(stream, fence, error);
  };
}

void hold_last_copy(int fences_ahead) {
  held.fences_ahead = fences_ahead;
  pass_on_at_later_calls();
  faulty.plugin.copy = [](auto* stream, auto to, auto from, auto size, auto* error) {
    return held.hold(
        stream, [=](auto* later) { sound.plugin.copy(stream, to, from, size, later); }, error);
  };
}

/// Like an OpenCL kernel's, the arguments are set by one call and read by the next.
template <class Arguments>
Arguments through_shared_state(const Arguments& given) {
  static std::mutex each_call;
  static Arguments shared;
  std::unique_lock lock{each_call};
  shared = given;
  lock.unlock();
  std::this_thread::yield();
  lock.lock();
  return shared;
}

/// The stride of 4-byte elements whose bytes are counted in 32 bits.
void narrow(std::uint64_t& stride) { stride %= 1U << 30; }
void narrow(cubedock_address& address) { address.offset %= 1ULL << 32; }

/// Whatever fails to wait for them then wins the race, however busy the machine is.
void slow_down_large_copies() {
  faulty.plugin.copy = [](auto* stream, auto to, auto from, auto size, auto* error) {
    for (int i = 0; i < (size >> 20 != 0 ? 50 : 0); ++i)
      sound.plugin.copy(stream, to, from, size, error);
    return sound.plugin.copy(stream, to, from, size, error);
  };
}

void break_required_part(std::string_view fault) {
  cubedock_plugin& table = faulty.plugin;
  if (fault == "early_fence") hold_last_copy(1);
  if (fault == "lazy_start") hold_last_copy(0);
  if (fault.starts_with("unflushed_") || fault.starts_with("unordered_") ||
      fault.starts_with("unfenced_")) {
    pass_on_at_later_calls();
    held.is_overtaken = fault.starts_with("unordered_");
    held.fences_ahead = fault.starts_with("unfenced_") ? 1 : 0;
  }
  if (fault == "blocking_query") {
    slow_down_large_copies();
    table.query_fence = [](auto* fence, auto* reached, auto* error) {
      *reached = 1;
      return sound.plugin.wait_for_fence(fence, error);
    };
  }
  if (fault == "early_query") {
    slow_down_large_copies();
    table.query_fence = [](auto*, auto* reached, auto*) {
      *reached = 1;
      return cubedock_status{CUBEDOCK_OK};
    };
  }
  if (fault == "no_wait") {
    slow_down_large_copies();
    table.stream_wait = [](auto*, auto*, auto*) { return cubedock_status{CUBEDOCK_OK}; };
  }
  if (fault == "whole_words") {
    table.copy = [](auto* stream, auto to, auto from, auto size, auto* error) {
      return sound.plugin.copy(stream, to, from, size == 15 ? 16 : size, error);
    };
  }
  if (fault == "memory_leak") table.deallocate = [](auto*, auto*) {};
  if (fault == "fence_leak") table.destroy_fence = [](auto*) {};
  if (fault == "no_message") {
    table.allocate = [](auto* device, auto kind, auto size, auto** memory, auto** pointer, auto*) {
      cubedock_error deaf{sizeof deaf, [](auto*, auto*) {}};
      return sound.plugin.allocate(device, kind, size, memory, pointer, &deaf);
    };
  }
  if (fault == "options_ignored") {
    table.start = [](auto* services, auto* options, auto, auto** backend, auto* error) {
      return sound.plugin.start(services, options, 0, backend, error);
    };
  }
  if (fault == "crash_on_start") {
    table.start = [](auto*, auto*, auto, auto**, auto*) { return std::raise(SIGKILL); };
  }
  if (fault == "error_logged") {
    table.start = [](auto* services, auto* options, auto count, auto** backend, auto* error) {
      host = *services;
      return sound.plugin.start(services, options, count, backend, error);
    };
    table.close_device = [](auto*) {
      host.log(host.context, CUBEDOCK_LOG_ERROR, "3 objects live");
    };
  }
}

void break_matmul(std::string_view fault) {
  cubedock_matmul_extension& table = faulty.matmul;
  if (fault == "edge_tile") {
    table.create_plan = [](auto* device, auto* problem, auto* variant, auto** plan, auto* error) {
      cubedock_matmul_problem whole_tiles = *problem;
      whole_tiles.m -= whole_tiles.m > 16 ? whole_tiles.m % 16 : 0;
      return sound.matmul.create_plan(device, &whole_tiles, variant, plan, error);
    };
  }
  if (fault == "beta_ignored") {
    table.run = [](auto* stream, auto* plan, auto* given, auto* error) {
      cubedock_matmul_arguments arguments = *given;
      arguments.beta = 1;
      return sound.matmul.run(stream, plan, &arguments, error);
    };
  }
  if (fault == "unflushed_matmul" || fault == "unordered_matmul" || fault == "unfenced_matmul") {
    table.run = [](auto* stream, auto* plan, auto* given, auto* error) {
      return held.hold(
          stream,
          [=, arguments = *given](auto* later) {
            sound.matmul.run(stream, plan, &arguments, later);
          },
          error);
    };
    table.destroy_plan = [](auto*) {};
  }
  if (fault == "unlocked_matmul") {
    table.run = [](auto* stream, auto* plan, auto* given, auto* error) {
      const cubedock_matmul_arguments arguments = through_shared_state(*given);
      return sound.matmul.run(stream, plan, &arguments, error);
    };
  }
  if (fault == "offset_ignored") {
    table.run = [](auto* stream, auto* plan, auto* given, auto* error) {
      cubedock_matmul_arguments arguments = *given;
      arguments.a.offset = 0;
      return sound.matmul.run(stream, plan, &arguments, error);
    };
  }
  if (fault == "narrow_matmul_offset") {
    table.run = [](auto* stream, auto* plan, auto* given, auto* error) {
      cubedock_matmul_arguments arguments = *given;
      narrow(arguments.b);
      return sound.matmul.run(stream, plan, &arguments, error);
    };
  }
  if (fault == "narrow_matmul_stride") {
    table.create_plan = [](auto* device, auto* given, auto* variant, auto** plan, auto* error) {
      cubedock_matmul_problem problem = *given;
      narrow(problem.a.batch_stride);
      return sound.matmul.create_plan(device, &problem, variant, plan, error);
    };
  }
  if (fault == "past_output") {
    // The tests run one problem in f32.
    table.variants = [](auto* device, auto* problem, auto* request, auto add, auto* context,
                        auto* error) {
      last_problem = *problem;
      return sound.matmul.variants(device, problem, request, add, context, error);
    };
    table.run = [](auto* stream, auto* plan, auto* arguments, auto* error) {
      cubedock_address end = arguments->d;
      end.offset += 4 * last_problem.m * last_problem.d.row_stride;
      sound.plugin.copy(stream, end, arguments->a, 4, error);
      return sound.matmul.run(stream, plan, arguments, error);
    };
  }
}

void break_transform(std::string_view fault) {
  auto& slot = faulty.transform.transform;
  if (fault == "unflushed_transform" || fault == "unordered_transform") {
    slot = [](auto* stream, auto* given, auto* error) {
      return held.hold(
          stream,
          [=, transform = *given](auto* later) {
            sound.transform.transform(stream, &transform, later);
          },
          error);
    };
  }
  if (fault == "unlocked_transform") {
    slot = [](auto* stream, auto* given, auto* error) {
      const cubedock_transform transform = through_shared_state(*given);
      return sound.transform.transform(stream, &transform, error);
    };
  }
  if (fault == "narrow_transform_offset") {
    slot = [](auto* stream, auto* given, auto* error) {
      cubedock_transform transform = *given;
      narrow(transform.source.address);
      return sound.transform.transform(stream, &transform, error);
    };
  }
  if (fault == "narrow_transform_stride") {
    slot = [](auto* stream, auto* given, auto* error) {
      cubedock_transform transform = *given;
      narrow(transform.destination.strides[0]);
      return sound.transform.transform(stream, &transform, error);
    };
  }
  if (fault == "longer_refused") {
    slot = [](auto* stream, auto* transform, auto* error) -> cubedock_status {
      if (transform->struct_size <= sizeof *transform) {
        return sound.transform.transform(stream, transform, error);
      }
      error->set_message(error, "wrong struct_size");
      return CUBEDOCK_INVALID_ARGUMENT;
    };
  }
  if (fault == "shorter_overread") {
    slot = [](auto* stream, auto* given, auto* error) {
      cubedock_transform transform = *given;
      transform.struct_size = sizeof transform;
      // Within its buffers, so that the outcome is the same on every run.
      if (transform.fill_bits == 0xa5a5a5a5a5a5a5a5) transform.shape[0] = 1;
      return sound.transform.transform(stream, &transform, error);
    };
  }
}

void break_other_extensions(std::string_view fault) {
  auto& decommit = faulty.virtual_memory.decommit;
  if (fault == "crash") decommit = [](auto*, auto, auto, auto*) { return std::raise(SIGSEGV); };
  if (fault == "hang") decommit = [](auto*, auto, auto, auto*) { return pause(); };
  if (fault == "exit") decommit = [](auto*, auto, auto, auto*) -> cubedock_status { std::exit(0); };
  if (fault == "exception") {
    decommit = [](auto*, auto, auto, auto*) -> cubedock_status { throw std::range_error{"oops"}; };
  }
  if (fault == "missing_slot") decommit = nullptr;
  if (fault == "milliseconds") {
    faulty.timing.seconds_between = [](auto* start, auto* end, auto* seconds, auto* error) {
      const cubedock_status status = sound.timing.seconds_between(start, end, seconds, error);
      *seconds *= 1000;
      return status;
    };
  }
  if (fault == "replay_dropped") {
    faulty.graphs.replay = [](auto*, auto*, auto*) { return cubedock_status{CUBEDOCK_OK}; };
  }
}

/// A launch that owns its arguments, whose scalars have up to 8 bytes.
struct OwnLaunch {
  OwnLaunch() = default;
  explicit OwnLaunch(const cubedock_launch& given)
      : launch(given),
        arguments(given.arguments, given.arguments + given.argument_count),
        values(arguments.size()) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].value == nullptr) continue;
      std::memcpy(&values[i], arguments[i].value, arguments[i].size);
    }
  }

  cubedock_status pass_on(cubedock_stream* stream, cubedock_kernel* kernel, cubedock_error* error) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].value != nullptr) arguments[i].value = &values[i];
    }
    launch.arguments = arguments.data();
    return sound.modules.launch(stream, kernel, &launch, error);
  }

  cubedock_launch launch{};
  std::vector<cubedock_argument> arguments;
  std::vector<std::uint64_t> values;
};

template <void (*Change)(OwnLaunch&)>
cubedock_status changed_launch(cubedock_stream* stream, cubedock_kernel* kernel,
                               const cubedock_launch* given, cubedock_error* error) {
  OwnLaunch own{*given};
  Change(own);
  return own.pass_on(stream, kernel, error);
}

void flatten(OwnLaunch& own) { own.launch.cube_count[2] = 1; }
void drop_offset(OwnLaunch& own) { own.arguments[1].address.offset = 0; }
void narrow_offset(OwnLaunch& own) { narrow(own.arguments[1].address); }
void share_arguments(OwnLaunch& own) { own = through_shared_state(own); }

void break_launch(std::string_view fault) {
  auto& slot = faulty.modules.launch;
  if (fault == "idle_launch")
    slot = [](auto*, auto*, auto*, auto*) -> cubedock_status { return 0; };
  if (fault == "flat_launch") slot = changed_launch<flatten>;
  if (fault == "launch_offset_ignored") slot = changed_launch<drop_offset>;
  if (fault == "narrow_launch_offset") slot = changed_launch<narrow_offset>;
  if (fault == "unlocked_launch") slot = changed_launch<share_arguments>;
  if (fault == "unflushed_launch") {
    slot = [](auto* stream, auto* kernel, auto* given, auto* error) {
      const auto own = std::make_shared<OwnLaunch>(*given);
      return held.hold(stream, [=](auto* later) { own->pass_on(stream, kernel, later); }, error);
    };
  }
}

/// Lists only the format of its kernel target, as a backend that the suite has never heard of.
void hide_known_formats() {
  faulty.modules.format = [](auto* device, auto index) -> const cubedock_code_format* {
    const auto* target = static_cast<const cubedock_kernel_target_extension*>(
        sound.plugin.extension(device, CUBEDOCK_EXTENSION_KERNEL_TARGET));
    for (std::uint64_t i = 0; const auto* format = sound.modules.format(device, i); ++i) {
      if (index == 0 && std::string_view{format->name} == target->format) return format;
    }
    return nullptr;
  };
}

/// Lists the processor twice. Its streams can reach the memory and fences of either device.
void add_peer(std::string_view fault) {
  faulty.plugin.device_info = [](auto* backend, auto index) {
    return sound.plugin.device_info(backend, index / 2);
  };
  faulty.plugin.open_device = [](auto* backend, auto, auto** device, auto* error) {
    return sound.plugin.open_device(backend, 0, device, error);
  };
  cubedock_peer_copies_extension& table = faulty.peer_copies;
  table.struct_size = sizeof table;
  table.connect = [](auto*, auto*, auto* connected, auto*) {
    *connected = 1;
    return cubedock_status{CUBEDOCK_OK};
  };
  table.copy = [](auto* stream, auto to, auto*, auto from, auto size, auto* error) {
    return sound.plugin.copy(stream, to, from, size, error);
  };
  if (fault == "peer_whole_words") {
    table.copy = [](auto* stream, auto to, auto*, auto from, auto size, auto* error) {
      return sound.plugin.copy(stream, to, from, size == 15 ? 16 : size, error);
    };
  }
  if (fault == "peer_narrow_offset") {
    table.copy = [](auto* stream, auto to, auto*, auto from, auto size, auto* error) {
      narrow(from);
      return sound.plugin.copy(stream, to, from, size, error);
    };
  }
  if (fault == "peer_no_wait") break_required_part("no_wait");
}

const void* find_extension(cubedock_device* device, const char* name) {
  if (name == std::string_view{CUBEDOCK_EXTENSION_PEER_COPIES} &&
      faulty.peer_copies.struct_size != 0) {
    return &faulty.peer_copies;
  }
  if (name == std::string_view{CUBEDOCK_EXTENSION_ATTENTION} &&
      chosen_fault().starts_with("attention_")) {
    static faulty_attention::Host attending{
        static_cast<const cubedock_native_handles_extension*>(
            sound.plugin.extension(device, CUBEDOCK_EXTENSION_NATIVE_HANDLES)),
        chosen_fault()};
    static const cubedock_operation_extension table = table_for(attending);
    return &table;
  }
  const void* found = sound.plugin.extension(device, name);
  const auto wrap = [&]<class Table>(std::string_view wanted, Table Tables::* member) {
    if (found == nullptr || name != wanted) return;
    faulty.*member = sound.*member = *static_cast<const Table*>(found);
    found = &(faulty.*member);
  };
  wrap(CUBEDOCK_EXTENSION_VIRTUAL_MEMORY, &Tables::virtual_memory);
  wrap(CUBEDOCK_EXTENSION_TRANSFORM, &Tables::transform);
  wrap(CUBEDOCK_EXTENSION_TIMING, &Tables::timing);
  wrap(CUBEDOCK_EXTENSION_GRAPHS, &Tables::graphs);
  wrap(CUBEDOCK_EXTENSION_MATMUL, &Tables::matmul);
  wrap(CUBEDOCK_EXTENSION_MODULES, &Tables::modules);
  break_matmul(chosen_fault());
  break_transform(chosen_fault());
  break_other_extensions(chosen_fault());
  break_launch(chosen_fault());
  if (std::getenv("CUBEDOCK_TEST_TARGET_ONLY") != nullptr) hide_known_formats();
  return found;
}

}  // namespace

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* services) {
  faulty.plugin = sound.plugin = sound_plugin(services, &sound);
  faulty.plugin.name = "faulty";
  faulty.plugin.extension = find_extension;
  break_required_part(chosen_fault());
  if (chosen_fault().starts_with("peer_")) add_peer(chosen_fault());
  return &faulty.plugin;
}
