// The cpu plugin with the one fault that CUBEDOCK_TEST_FAULT names. Each fault replaces a slot or
// two.
#include <cubedock/plugin.h>

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

struct Tables {
  cubedock_plugin plugin;
  cubedock_virtual_memory_extension virtual_memory;
  cubedock_transform_extension transform;
  cubedock_timing_extension timing;
  cubedock_graphs_extension graphs;
  cubedock_matmul_extension matmul;
  cubedock_modules_extension modules;
};

// Slots have no context, and the tests of these faults use one thread.
Tables sound, faulty;
cubedock_host host;
cubedock_matmul_problem last_problem;

/// A copy that has been taken and not yet passed on.
struct HeldCopy {
  cubedock_stream* stream;
  cubedock_address to, from;
  std::uint64_t size;
  int fences_ahead;
};
std::optional<HeldCopy> held;

void pass_on_held_copy(cubedock_error* error) {
  if (held) sound.plugin.copy(held->stream, held->to, held->from, held->size, error);
  held.reset();
}

/// The last copy starts only with a later call, and lets so many fences go ahead of it.
template <int FencesAhead>
void hold_last_copy() {
  faulty.plugin.copy = [](auto* stream, auto to, auto from, auto size, auto* error) {
    pass_on_held_copy(error);
    held = HeldCopy{stream, to, from, size, FencesAhead};
    return cubedock_status{CUBEDOCK_OK};
  };
  faulty.plugin.create_fence = [](auto* stream, auto** fence, auto* error) {
    if (held && held->fences_ahead-- == 0) pass_on_held_copy(error);
    return sound.plugin.create_fence(stream, fence, error);
  };
}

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
  if (fault == "early_fence") hold_last_copy<1>();
  if (fault == "lazy_start") hold_last_copy<0>();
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

void break_other_extensions(std::string_view fault) {
  auto& decommit = faulty.virtual_memory.decommit;
  if (fault == "crash") decommit = [](auto*, auto, auto, auto*) { return std::raise(SIGSEGV); };
  if (fault == "hang") decommit = [](auto*, auto, auto, auto*) { return pause(); };
  if (fault == "exit") decommit = [](auto*, auto, auto, auto*) -> cubedock_status { std::exit(0); };
  if (fault == "exception") {
    decommit = [](auto*, auto, auto, auto*) -> cubedock_status { throw std::range_error{"oops"}; };
  }
  if (fault == "missing_slot") decommit = nullptr;
  if (fault == "longer_refused") {
    faulty.transform.transform = [](auto* stream, auto* transform, auto* error) -> cubedock_status {
      if (transform->struct_size <= sizeof *transform) {
        return sound.transform.transform(stream, transform, error);
      }
      error->set_message(error, "wrong struct_size");
      return CUBEDOCK_INVALID_ARGUMENT;
    };
  }
  if (fault == "shorter_overread") {
    faulty.transform.transform = [](auto* stream, auto* given, auto* error) {
      cubedock_transform transform = *given;
      transform.struct_size = sizeof transform;
      // Within its buffers, so that the outcome is the same on every run.
      if (transform.fill_bits == 0xa5a5a5a5a5a5a5a5) transform.shape[0] = 1;
      return sound.transform.transform(stream, &transform, error);
    };
  }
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
  if (fault == "flat_launch") {
    faulty.modules.launch = [](auto* stream, auto* kernel, auto* given, auto* error) {
      cubedock_launch launch = *given;
      launch.cube_count[2] = 1;
      return sound.modules.launch(stream, kernel, &launch, error);
    };
  }
}

std::string_view chosen_fault() {
  const char* fault = std::getenv("CUBEDOCK_TEST_FAULT");
  return fault != nullptr ? fault : "";
}

const void* find_extension(cubedock_device* device, const char* name) {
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
  break_other_extensions(chosen_fault());
  return found;
}

}  // namespace

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* services) {
  Dl_info self{};
  dladdr(&sound, &self);
  std::string path = self.dli_fname;
  path.replace(path.rfind('/'), std::string::npos, "/../cubedock/cubedock_cpu.so");
  void* entry = dlsym(dlopen(path.c_str(), RTLD_NOW), "cubedock_plugin_entry");
  faulty.plugin = sound.plugin =
      *reinterpret_cast<decltype(&cubedock_plugin_entry)>(entry)(services);
  faulty.plugin.name = "faulty";
  faulty.plugin.extension = find_extension;
  break_required_part(chosen_fault());
  return &faulty.plugin;
}
