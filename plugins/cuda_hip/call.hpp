// Checked calls into a driver.
#pragma once

namespace cubedock::gpu {

/// An entry point of `Driver` that throws through `Driver::fail` unless it returns zero.
template <class Driver, class Signature>
struct Call;

template <class Driver, class Result, class... Arguments>
struct Call<Driver, Result(Arguments...)> {
  const Driver& driver;
  const char* name;
  Result (*entry)(Arguments...);

  void operator()(Arguments... arguments) const { check(unchecked(arguments...)); }

  /// A failure is the caller's alone: the driver keeps no note of it for other code to find.
  Result unchecked(Arguments... arguments) const noexcept {
    const Result result = entry(arguments...);
    if (result != Result{}) driver.forget(result);
    return result;
  }

  void check(Result result) const {
    if (result != Result{}) driver.fail(name, result);
  }
};

/// Declares a member of `Vendor`, or of a class derived from it. Each vendor has `CUBEDOCK_FIND`.
#define CUBEDOCK_CALL(name, symbol) CUBEDOCK_LABELLED_CALL(name, #symbol, symbol)
#define CUBEDOCK_LABELLED_CALL(name, label, symbol) \
  Call<Vendor, decltype(symbol)> name { *this, label, CUBEDOCK_FIND(symbol) }

}  // namespace cubedock::gpu
