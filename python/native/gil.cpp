#include "gil.hpp"

#include "owner.hpp"

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace cubedock::python {
namespace {

namespace nb = nanobind;

/// A fact about the whole interpreter, which the GIL guards.
bool exits_on_interrupt = false;

struct StillBusy {};

void run_signal_handlers() {
  if (syscall(SYS_gettid) != getpid()) return;  // Python runs them on the main thread alone.
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error{};
}

/// A destructor cannot raise, so the interpreter does at its next step.
void raise_later(nb::python_error error) {
  const auto raise = [](void* pointer) {
    std::unique_ptr<nb::python_error> { static_cast<nb::python_error*>(pointer) } -> restore();
    return -1;
  };
  Py_AddPendingCall(raise, new nb::python_error{std::move(error)});
}

void keep_for_good(const Device& device) {
  static auto* const kept = new std::vector<Device>;  // Outlives every static destructor.
  kept->push_back(device);
}

bool asks_for_trace(const Config& config) {
  return !config.memory.trace.empty() || !config.log.timeline.empty() ||
         std::ranges::any_of(config.backends, [](const BackendConfig& own) {
           return (own.memory && !own.memory->trace.empty()) ||
                  (own.log && !own.log->timeline.empty());
         });
}

}  // namespace

ReleasedGil::ReleasedGil()
    : thread_(PyEval_SaveThread()), signals_(std::in_place, &run_signal_handlers) {}

ReleasedGil::~ReleasedGil() {
  signals_.reset();
  try {
    PyEval_RestoreThread(thread_);
    release_dropped_owners();
  } catch (...) {
    // At exit, Python before 3.14 ends a daemon thread by unwinding it, which would abort here.
    for (;;) pause();
  }
}

DeviceCloser::DeviceCloser(const Runtime& runtime, Device device)
    : device_(std::move(device)), is_traced_(asks_for_trace(runtime.config())) {}

DeviceCloser::~DeviceCloser() {
  const nb::error_scope in_flight;
  const bool gives_up = exits_on_interrupt && !is_traced_;
  try {
    const ReleasedGil released;
    std::optional<InterruptScope> impatient;
    if (gives_up) impatient.emplace([] { throw StillBusy{}; });
    device_.synchronize();
  } catch (const StillBusy&) {
    keep_for_good(device_);
  } catch (nb::python_error& interrupt) {
    keep_for_good(device_);
    raise_later(std::move(interrupt));
  } catch (const Error& failure) {
    // A forked child is refused, and has nothing to wait for.
    if (failure.code() != ErrorCode::Unsupported) {
      PySys_FormatStderr("cubedock: error: %s\n", failure.what());
    }
  }
}

void DeviceCloser::note_exit() {
  PyObject* unhandled = PySys_GetObject("last_value");
  exits_on_interrupt =
      unhandled != nullptr && PyErr_GivenExceptionMatches(unhandled, PyExc_KeyboardInterrupt) != 0;
}

}  // namespace cubedock::python
