// Fails each call to the plugin in turn, across workloads that together use every feature.
#include "faults.hpp"
#include "runtime/support.hpp"
#include "uniform.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <future>
#include <optional>
#include <vector>

namespace cubedock::test {
namespace {

/// Catch2's own checks would catch the errors that the sweep is waiting for.
void expect(const std::vector<float>& values, float expected) {
  const bool is_right = std::ranges::count(values, expected) == std::ssize(values);
  CHECK(is_right);
}

/// Holds a stream back for a short scope, so that what is issued meanwhile is still unfinished.
class Gate {
 public:
  explicit Gate(const Stream& stream) {
    const auto wait = [opened = open_.get_future().share()](const Cube&) {
      opened.wait_for(std::chrono::milliseconds{20});
    };
    launch(stream, Kernel{stream.device(), "gate", wait}, {});
  }

 private:
  std::promise<void> open_;
};

void transfers(const Device& device) {
  const Stream first = device.create_stream();
  const Stream second = device.create_stream();
  const std::vector<float> twos(12, 2);
  const Tensor x = first.upload<float>(twos, {3, 4});
  const Tensor halves = first.allocate(DType::F16, {4, 3});
  first.copy(halves, x.transposed());
  second.upload_into(x.transposed(), std::as_bytes(std::span{twos}));
  second.wait(first.create_event());
  second.copy(x, halves.transposed());
  const PendingDownload pending = second.download_async(x);
  while (!pending.ready()) second.create_event().wait();
  expect(pending.get<float>(), 2);
  first.copy(x, filled(Runtime{Config{}}.device("cpu").create_stream(), {1}, 5));
  expect(second.download<float>(x.transposed()), 5);
}

void pools(const Device& device) {
  const Stream first = device.create_stream();
  const Stream second = device.create_stream();
  const Tensor kept = filled(first, {100'000}, 1);
  for (const std::uint64_t size : {10, 1'500'000, 1'000'000, 2'000'000}) {
    const Tensor dropped = filled(first, {size}, 2);
    second.copy(kept, dropped.sliced(0, 0, 1));
  }
  static_cast<void>(first.allocate(1000, Lifetime::Persistent));
  device.trim();
  expect(first.download<float>(kept), 2);
}

void products(const Device& device) {
  const Stream stream = device.create_stream();
  const Tensor a = filled(stream, {2, 4}, 1);
  const Timestamp start = stream.create_timestamp();
  const Tensor d = matmul(stream, a, a.transposed());
  matmul_into(stream, d, a, a.transposed());
  matmul_into(stream, d, a.sliced(1, 0, 0), a.sliced(1, 0, 0).transposed(), {.beta = 2, .c = d});
  static_cast<void>(stream.create_timestamp().seconds_since(start));
  expect(stream.download<float>(d), 8);
}

void chosen_variants(const Device& device) {
  const Stream stream = device.create_stream();
  const TensorGroup group =
      PitchedMemoryLayoutPolicy{64}.apply(stream, {{DType::F32, {2, 128}}, {DType::F32, {2, 2}}});
  const Tensor& a = group.views[0];
  const Tensor& d = group.views[1];
  const MatmulOptions split{.kernel = "tiled", .params = {{"split_k", "2"}}};
  const MatmulSelection selection =
      explain_matmul(device, d.layout(), a.layout(), a.transposed().layout(), split);
  CHECK(selection.chosen.scratch_size > 0);
  stream.fill(a, 1);
  stream.replay(device.record(
      [&](const Stream& recorder) { matmul_into(recorder, d, a, a.transposed(), split); }));
  matmul_into(stream, d, a, a.transposed(),
              {.c = d, .kernel = split.kernel, .params = split.params});
  expect(stream.download<float>(d), 256);
}

void portable_kernels(const Device& device) {
  if (std::ranges::count(device.extensions(), "cubedock.kernel_target") == 0) return;
  const Stream stream = device.create_stream();
  const Tensor a = stream.allocate(DType::F32, {2, 512});
  stream.copy(a, ones(stream, {1}, DType::U8));
  const MatmulOptions split{.kernel = "portable", .params = {{"split_k", "4"}, {"tile_m", "8"}}};
  expect(stream.download<float>(matmul(stream, a, a.transposed(), split)), 512);
}

void kernels_and_graphs(const Device& device) {
  const Stream stream = device.create_stream();
  const Tensor x = filled(stream, {1, 1}, 1);
  const Graph graph = device.record([&](const Stream& recorder) {
    launch(recorder, Kernel{device, "add", [](const Cube&, float* value) { *value += 1; }}, {},
           writes(x));
    launch(recorder, Module{device, {"nothing", "at all", "none"}}.kernel("none"), {});
    recorder.copy(x, matmul(recorder, x, x));
  });
  stream.replay(graph);
  device.create_stream().replay(graph);
  expect(stream.download<float>(x), 25);
}

void interop(const Device& device) {
  const Stream stream = device.create_stream();
  const auto theirs = std::make_shared<std::array<float, 4>>();
  const Tensor seen = filled(stream, {4}, 0);
  {
    const Gate gate{stream};
    const Tensor loan{wrap_buffer(device, {theirs->data(), sizeof *theirs}, [theirs] {}),
                      {DType::F32, {4}}};
    for (int call = 0; call < 2; ++call) wrap_stream(device, native_stream(stream)).fill(loan, 3);
    run_native(stream, {reads(loan)}, [&](void*) { stream.copy(seen, loan); });
  }
  expect(stream.download<float>(seen), 3);
}

struct Workload {
  const char* name;
  void (*run)(const Device&);
  std::function<void(Config&, const fs::path&)> configure = [](Config&, const fs::path&) {};
};

auto with_pools(MemoryPoolsPreset preset) {
  return [=](Config& config, const fs::path&) {
    config.memory = {.pools = preset, .limit = std::uint64_t{14} << 20, .max_page_size = 8 << 20};
  };
}

const std::vector<Workload> workloads{
    {"transfers", transfers},
    {"portable kernels", portable_kernels},
    {"elastic", pools, with_pools(MemoryPoolsPreset::Elastic)},
    {"sub_slices", pools, with_pools(MemoryPoolsPreset::SubSlices)},
    {"exclusive_pages", pools, with_pools(MemoryPoolsPreset::ExclusivePages)},
    {"products", products},
    {"chosen variants", chosen_variants},
    {"tuning", products,
     [](Config& config, auto&) { config.matmul.select = MatmulSelect::Autotune; }},
    {"tracing", products,
     [](Config& config, auto& folder) {
       config.log.timeline = folder / "run.json";
       config.memory.trace = folder / "run.csv";
     }},
    {"kernels and graphs", kernels_and_graphs},
    {"interop", interop}};

std::optional<Error> error_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

Config config_with(Faults& faults) {
  const std::string address = std::to_string(reinterpret_cast<std::uintptr_t>(&faults));
  return {.plugins = {{library_folder() / "cubedock-wrapper"}},
          .backends = {{"wrapper", {{"faults", address}}}}};
}

/// Runs the workload with one fault, and then again. Says whether anyone was told of the fault.
bool run_with(Faults& faults, const Workload& workload) {
  const TemporaryFolder folder;
  const ScopedVariable cache_home{"XDG_CACHE_HOME", folder};
  const auto is_told = std::make_shared<std::atomic<bool>>(false);
  Config config = config_with(faults);
  config.log.sink = [=](LogLevel, std::string_view) { *is_told = true; };
  workload.configure(config, folder);

  std::optional<Runtime> runtime{config};
  const auto attempt = [&] {
    const Device device = runtime->device("wrapper");
    workload.run(device);
    device.synchronize();
  };
  const std::optional<Error> error = error_of(attempt);
  if (error) {
    *is_told = true;
    CHECK_THAT(error->what(), ContainsSubstring("the injected fault"));
    CHECK(error->code() == ErrorCode{faults.status});
    if (faults.failing_slot == "start")
      runtime.emplace(config);  // A runtime starts a backend once.

    // An allocation that waited for a stream leaves the failure for the stream's user to hear too.
    static_cast<void>(error_of([&] { runtime->device("wrapper").synchronize(); }));
    const std::optional<Error> again = error_of(attempt);
    CAPTURE(again ? again->what() : "");
    CHECK(again.has_value() == (faults.status == CUBEDOCK_DEVICE_LOST));
    CHECK((!again || again->code() == ErrorCode::DeviceLost));
    if (!again) CHECK(runtime->device("wrapper").memory_usage().total.allocations == 0);
  }
  runtime.reset();
  return *is_told;
}

TEST_CASE("whichever call fails, the runtime goes on or says that the device is lost", "[faults]") {
  const cubedock_status status = GENERATE(as<cubedock_status>{}, CUBEDOCK_INTERNAL,
                                          CUBEDOCK_OUT_OF_MEMORY, CUBEDOCK_DEVICE_LOST);
  std::set<std::string> all;
  std::set<std::string> failed;
  for (const Workload& workload : workloads) {
    Faults none;
    CHECK_FALSE(run_with(none, workload));
    all.merge(none.slots);
    for (const auto& entry : none.calls) {
      const std::string& slot = entry.first;
      // Only tuning calls a slot more than 30 times, and there the calls repeat.
      for (std::uint64_t call = 1; call <= entry.second; call += call < 30 ? 1 : call) {
        CAPTURE(workload.name, slot, call, status);
        Faults faults{.failing_slot = slot, .failing_call = call, .status = status};
        const bool is_told = run_with(faults, workload);
        CHECK(faults.live_objects == 0);
        if (!faults.has_failed) continue;  // How often fences are asked for depends on timing.
        failed.insert(slot);
        // The runtime has other ways to find memory, and makes a fence again when it needs one.
        CHECK((is_told || status == CUBEDOCK_OUT_OF_MEMORY || slot == "create_fence"));
      }
    }
  }
  CHECK(failed == all);
}

TEST_CASE("a kernel's failure waits for its stream's user, whoever comes upon it", "[faults]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const Stream stream = device.create_stream();
  const Stream other = device.create_stream();
  const Tensor x = filled(stream, {1}, 0);
  const Kernel bad{device, "bad", [](const Cube&, float*) { throw std::range_error{"too far"}; }};
  launch(stream, bad, {}, writes(x));

  // Each of these asks the plugin how far the stream is, until a dropped callable is released.
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> held = token;
  static_cast<void>(Kernel{device, "unused", [token = std::move(token)](const Cube&) {}});
  while (!held.expired()) other.synchronize();

  CHECK_THROWS_WITH(stream.download<float>(x), ContainsSubstring("too far") &&
                                                   ContainsSubstring("queued work (") &&
                                                   ContainsSubstring("bad)"));
  CHECK_NOTHROW(stream.synchronize());
}

TEST_CASE("a late failure names the commands that were not seen to finish", "[faults]") {
  const char* slot = GENERATE("wait_for_fence", "query_fence");
  Faults faults{.status = CUBEDOCK_DEVICE_LOST};
  Config config = config_with(faults);
  config.log.sink = [](LogLevel, std::string_view) {};
  const Stream stream = Runtime{config}.device("wrapper").create_stream();
  const Tensor x = filled(stream, {2, 2}, 1);
  stream.synchronize();

  stream.copy(x, matmul(stream, x, x));
  const Event event = stream.create_event();
  faults.failing_slot = slot;
  faults.failing_call = faults.calls[slot] + 1;
  const auto ask = [&] {
    faults.failing_slot == "query_fence" ? static_cast<void>(event.reached()) : event.wait();
  };
  CHECK_THROWS_WITH(ask(), ContainsSubstring("queued work (matmul, copy): the injected fault"));
}

}  // namespace
}  // namespace cubedock::test
