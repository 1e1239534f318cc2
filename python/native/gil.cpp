#include "gil.hpp"

#include "owner.hpp"

#include <cubedock/config.hpp>

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <thread>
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

/// A destructor cannot raise, so the interpreter does at its next step. That step may be a call
/// that blocks, which only a signal ends. So the error comes from a handler for SIGURG, which is
/// harmless once that handler is gone, and the signal is repeated until then. For the main thread.
void raise_later(nb::python_error error) try {
  struct sigaction native_handler{};
  sigaction(SIGURG, nullptr, &native_handler);
  const nb::module_ signals = nb::module_::import_("_signal");  // `signal` would run handlers.
  const nb::object install = signals.attr("signal");
  nb::object handler = signals.attr("getsignal")(SIGURG);
  if (handler.is_none()) handler = signals.attr("SIG_DFL");

  const auto is_raised = std::make_shared<std::atomic<bool>>(false);
  install(SIGURG, nb::cpp_function([=, error = std::move(error)](const nb::args&) {
            *is_raised = true;
            const nb::object self = install(SIGURG, handler);
            sigaction(SIGURG, &native_handler, nullptr);
            throw nb::python_error{error};
          }));
  PyErr_SetInterruptEx(SIGURG);
  std::thread{[is_raised, main_thread = pthread_self()] {
    for (;;) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      if (*is_raised) return;
      pthread_kill(main_thread, SIGURG);
    }
  }}.detach();
} catch (const nb::python_error&) {
  PyErr_SetInterrupt();  // A second Ctrl-C came in between, and stands for both.
}

void keep_for_good(const Device& device) {
  static auto* const kept = new std::vector<Device>;  // Outlives every static destructor.
  kept->push_back(device);
}

bool asks_for_trace(const BackendConfig& config) {
  return (config.memory && !config.memory->trace.empty()) ||
         (config.log && !config.log->timeline.empty());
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

DeviceCloser::DeviceCloser(Device device)
    : device_(std::move(device)), is_traced_(asks_for_trace(device_.config())) {}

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
