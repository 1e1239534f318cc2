// Generated programs give on each device what a plain evaluator says.
//
// CUBEDOCK_TEST_PROGRAMS=COUNT[,FIRST_SEED[,THREADS[,SECONDS]]] chooses them, and how long a
// failing one may be shrunk. With one thread, each seed is printed before it runs, to find one that
// crashes.
#include "differential/evaluator.hpp"
#include "differential/launch.hpp"
#include "differential/shrink.hpp"
#include "subnormals.hpp"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

namespace cubedock::test::differential {
namespace {

Traits traits_of(const Device& device) {
  const Rig rig{device};
  const auto takes = [&](void (*function)(const lang::Tensor<std::int64_t>&)) {
    try {
      return !rig.run<std::int64_t>(1, {}, function).empty();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      return false;
    }
  };
  const auto is = [&](std::string_view backend) { return device.id().starts_with(backend); };
  Traits traits{static_cast<std::uint32_t>(rig.plane_size())};
  traits.has_f64 = takes([](const lang::Tensor<std::int64_t>& x) {
    x(0) = lang::cast<std::int64_t>(lang::cast<double>(x(0)) + 1);
  });
  traits.has_i64_atomics =
      takes([](const lang::Tensor<std::int64_t>& x) { lang::atomic_add(x(0), 1); });
  traits.divides_exactly = is("cpu") || is("cuda") || is("hip") ||
                           (is("vulkan") && device.info().kind == DeviceKind::Software);
  traits.keeps_f32_subnormals = keeps_subnormals<float>(rig);
  traits.keeps_f64_subnormals = !traits.has_f64 || keeps_subnormals<double>(rig);
  return traits;
}

struct Outcome {
  enum class Kind : std::uint8_t { Agrees, Undecided, Differs, Throws };

  Kind kind = Kind::Agrees;
  std::string details{};
};

Outcome try_program(const Stream& stream, const Program& program, const Traits& traits) {
  const auto expected = evaluate(program, traits);
  if (!expected) return {Outcome::Kind::Undecided};
  try {
    const Launch launch{stream, program};
    const std::string differences = launch.differences_from(*expected);
    return {differences.empty() ? Outcome::Kind::Agrees : Outcome::Kind::Differs, differences};
  } catch (const std::exception& error) {
    return {Outcome::Kind::Throws, std::string{error.what()} + '\n'};
  }
}

std::string shrunk_report(const Stream& stream, Program program, const Traits& traits,
                          Outcome outcome, std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  shrink(program, [&] {
    if (std::chrono::steady_clock::now() > deadline) return false;
    const Outcome next = try_program(stream, program, traits);
    if (next.kind == outcome.kind) outcome = next;
    return next.kind == outcome.kind;
  });
  return to_text(program) + outcome.details;
}

/// Prints a failure at once, since shrinking it may crash or hang.
bool agrees(const Stream& stream, std::uint64_t seed, const Traits& traits,
            std::chrono::seconds patience) {
  // The few that the evaluator gives up on give way to others.
  Program program;
  Outcome outcome{Outcome::Kind::Undecided};
  for (std::uint64_t turn = 0; outcome.kind == Outcome::Kind::Undecided; ++turn) {
    program = generate(seed + (turn << 48), traits);
    outcome = try_program(stream, program, traits);
  }
  if (outcome.kind == Outcome::Kind::Agrees) return true;
  fmt::print(stderr, "seed {} fails: {}", seed, outcome.details);
  if (patience.count() != 0) {
    fmt::print(stderr, "seed {}, shrunk:\n{}\n", seed,
               shrunk_report(stream, program, traits, outcome, patience));
  }
  return false;
}

DEVICE_TEST_CASE("generated programs agree with a plain evaluator", "[lang][differential]") {
  constexpr std::uint64_t max_shrunk = 3;
  const std::vector<std::string> asked = environment_list("CUBEDOCK_TEST_PROGRAMS");
  const auto setting = [&](std::size_t at, std::uint64_t usual) -> std::uint64_t {
    return at < asked.size() ? std::stoull(asked[at]) : usual;
  };
  const std::uint64_t count = setting(0, device.id().starts_with("cpu") ? 800 : 40);
  const std::uint64_t first = setting(1, 0);
  const std::uint64_t threads = setting(2, std::max(std::thread::hardware_concurrency(), 2U));
  const std::uint64_t shrinking = setting(3, 5);
  const Traits traits = traits_of(device);

  std::atomic<std::uint64_t> next = first, agreed = 0, failed = 0;
  std::vector<std::atomic<std::uint64_t>> seeds(threads);
  const auto work = [&](std::atomic<std::uint64_t>& seed) {
    const Stream stream = device.create_stream();
    for (seed = next++; seed < first + count; seed = next++) {
      if (threads == 1) fmt::print(stderr, "seed {}\n", seed.load());
      const std::chrono::seconds patience{failed < max_shrunk ? shrinking : 0};
      ++(agrees(stream, seed, traits, patience) ? agreed : failed);
    }
  };
  std::vector<std::future<void>> workers;
  workers.reserve(threads);
  for (auto& seed : seeds) workers.push_back(std::async(std::launch::async, work, std::ref(seed)));
  for (std::size_t i = 0; i < threads; ++i) {
    while (workers[i].wait_for(std::chrono::seconds{3}) == std::future_status::timeout) {
      fmt::print(stderr, "so far {} agree and {} fail; a thread is at seed {}\n", agreed.load(),
                 failed.load(), seeds[i].load());
    }
    workers[i].get();
  }
  fmt::print("{}: {} of {} programs agree\n", device.id(), agreed.load(), count);
  CHECK(agreed == count);
}

DEVICE_TEST_CASE("the programs that NVIDIA's compilers once got wrong agree",
                 "[lang][differential]") {
  const Traits traits = traits_of(device);
  if (traits.plane_size != 32) SKIP("skipped: with another plane size, they are other programs");
  for (const std::uint64_t seed :
       {502, 1681, 1771, 1950, 2530, 3272, 3834, 4135, 4858, 6696, 7521}) {
    CHECK(agrees(device.create_stream(), seed, traits, {}));
  }
}

}  // namespace
}  // namespace cubedock::test::differential
