#include "cases/cases.hpp"

#include <unistd.h>

namespace cubedock::conform {
namespace {

using Timestamp = Owned<cubedock_timestamp>;

Timestamp stamp(const Subject& subject, const Stream& stream) {
  return subject.timing.create_timestamp.create(subject.timing.destroy_timestamp, stream);
}

double between(const Subject& subject, const Timestamp& start, const Timestamp& end) {
  double seconds = -1;
  subject.timing.seconds_between(start, end, &seconds);
  return seconds;
}

/// The host's clock bounds the answer on both sides, however busy the machine is.
void unit(Subject& subject) {
  const Stream stream{subject};
  double inner = 0, measured = 0;
  const double outer = seconds_of([&] {
    const Timestamp start = stamp(subject, stream);
    stream.finish();
    inner = seconds_of([] { usleep(50'000); });
    measured = between(subject, start, stamp(subject, stream));
  });
  stream.finish();
  require(0.9 * inner <= measured && measured <= 1.1 * outer,
          "it gave {:.3g} s for a pause of {:.3g} to {:.3g} s", measured, inner, outer);
}

void after_work(Subject& subject) {
  const Stream stream{subject};
  Backlog backlog{subject};
  double seconds = 0;
  // The stream may start late, and the host wake late, but not every time.
  for (int round = 0; round < 10; ++round) {
    const double outer = seconds_of([&] {
      const Timestamp start = stamp(subject, stream);
      backlog.queue(stream);
      seconds = between(subject, start, stamp(subject, stream));
    });
    require(backlog.is_done(), "seconds_between returned before the earlier commands had finished");
    stream.finish();
    if (seconds > outer / 8) return;
  }
  throw Failure{fmt::format("it gave {:.3g} s for work that took far longer", seconds)};
}

void many(Subject& subject) {
  const Stream stream{subject};
  Backlog backlog{subject};
  backlog.queue(stream);
  std::vector<Timestamp> kept;
  for (int i = 0; i < 600; ++i) {
    Timestamp next = stamp(subject, stream);
    if (i % 2 == 0) kept.push_back(std::move(next));
  }
  in_parallel(kept.size() - 1, 4, [&](std::size_t i) {
    const double seconds = between(subject, kept[i], kept[i + 1]);
    require(seconds >= 0, "{} s passed between two timestamps of one stream", seconds);
  });
  stream.finish();
}

void outlive(Subject& subject) {
  const auto of_a_past_stream = [&] {
    const Stream stream{subject};
    Timestamp timestamp = stamp(subject, stream);
    stream.finish();
    return timestamp;
  };
  const Timestamp start = of_a_past_stream();
  usleep(2000);
  const double seconds = between(subject, start, of_a_past_stream());
  require(seconds >= 1e-3, "it gave {:.3g} s for a pause of at least 0.002 s", seconds);
}

void release_timestamps(Subject& subject) {
  const Stream stream{subject};
  expect_no_leak("timestamp", 100, [&] {
    const Timestamp timestamp = stamp(subject, stream);
    stream.finish();
    return timestamp.share();
  });
}

}  // namespace

Cases timing_cases() {
  return {
      {"timing.unit", "seconds_between gives seconds.", unit},
      {"timing.after_work", "A timestamp is noted once the earlier commands have finished.",
       after_work},
      {"timing.many", "Timestamps keep their order, and may be destroyed unreached.", many},
      {"timing.outlive", "A timestamp may outlive its stream.", outlive},
      {"timing.release", rules::release, release_timestamps},
  };
}

}  // namespace cubedock::conform
