// A plugin's functions, wrapped so that each call is noted and the rules for errors are checked.
#pragma once

#include "check.hpp"
#include "trail.hpp"

#include <cubedock/plugin.h>

#include <exception>
#include <memory>
#include <string>
#include <type_traits>

namespace cubedock::conform {

/// The `error` of one call, and then its result.
struct Outcome : cubedock_error {
  explicit Outcome(const char* slot);

  void record(cubedock_status returned);
  void expect(cubedock_status expected) const;
  /// Fails unless the call did, with whatever status.
  void expect_refusal() const;
  [[nodiscard]] bool ok() const { return status == CUBEDOCK_OK; }

  const char* slot;
  cubedock_status status = CUBEDOCK_OK;
  std::string message;
};

/// An object of the plugin. Work may still use it when a case fails, so it is then left alone.
template <class Object>
class Owned {
 public:
  Owned() = default;
  template <class Destroy>
  Owned(Object* object, Destroy destroy)
      : object_(object, [destroy](Object* owned) {
          if (owned != nullptr && std::uncaught_exceptions() == 0) destroy(owned);
        }) {}

  operator Object*() const { return object_.get(); }  // NOLINT(google-explicit-constructor)
  [[nodiscard]] std::shared_ptr<void> share() const { return object_; }
  void reset() { object_.reset(); }

 private:
  std::shared_ptr<Object> object_;
};

template <class Function>
struct Slot;

/// Callers leave out the `error` parameter.
template <class Return, class... Parameters>
struct Slot<Return (*)(Parameters...)> {
  /// A call that must succeed.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    if constexpr (std::is_same_v<Return, cubedock_status>) {
      attempt(arguments...).expect(CUBEDOCK_OK);
    } else {
      return enter()(arguments...);
    }
  }

  template <class... Arguments>
  [[nodiscard]] Outcome attempt(const Arguments&... arguments) const {
    Outcome outcome{name};
    outcome.record(enter()(arguments..., &outcome));
    return outcome;
  }

  /// For a slot that gives a new object just before its `error`.
  template <class Object, class... Arguments>
  [[nodiscard]] Owned<Object> create(const Slot<void (*)(Object*)>& destroy,
                                     const Arguments&... arguments) const {
    destroy.enter();
    Object* object = nullptr;
    (*this)(arguments..., &object);
    return {object, destroy};
  }

  auto enter() const {
    if (function == nullptr) throw Failure{std::string{name} + " is missing", rules::complete};
    trail->enter(name);
    return function;
  }

  const char* name;
  Return (*function)(Parameters...);
  Trail* trail;
};

}  // namespace cubedock::conform
