// Conditions and loops that are decided on the device, and printing.
//
// Each body is called at most once, as the kernel is traced. What it makes ends with it.
#pragma once

#include <cubedock/lang/value.hpp>

#include <array>
#include <functional>
#include <string_view>

namespace cubedock::lang {

using Body = std::function<void()>;

CUBEDOCK_API void when(const Operand& condition, const Body& then, const Body& otherwise = {});

/// Repeats until `break_loop` or `leave`.
CUBEDOCK_API void loop(const Body& body, Where where = Where::current());
CUBEDOCK_API void loop_while(const std::function<Value<>()>& condition, const Body& body,
                             Where where = Where::current());

/// Counts as Python's `range` does, in the type of the bounds, or i64 if they differ. The step may
/// be negative. One that turns out to be zero on the device gives no turn. Short loops of known
/// length are unrolled.
CUBEDOCK_API void for_range(const Operand& begin, const Operand& end, const Operand& step,
                            const std::function<void(const Value<>&)>& body);
inline void for_range(const Operand& begin, const Operand& end,
                      const std::function<void(const Value<>&)>& body) {
  for_range(begin, end, 1, body);
}
inline void for_range(const Operand& end, const std::function<void(const Value<>&)>& body) {
  for_range(0, end, 1, body);
}

/// These two are for the innermost loop of those above.
CUBEDOCK_API void break_loop(Where where = Where::current());
CUBEDOCK_API void continue_loop(Where where = Where::current());
/// Ends this unit's work.
CUBEDOCK_API void leave(Where where = Where::current());

/// Writes a line to standard output, with a value in place of each `{}`. `{{` and `}}` are braces.
/// The launch of a kernel that prints waits for it to end.
CUBEDOCK_API void print_values(std::string_view format, std::span<const Operand> values,
                               Where where = Where::current());

namespace detail {

struct Format {
  Format(const char* given, Where at = Where::current())  // NOLINT(google-explicit-constructor)
      : text(given), where(at) {}

  std::string_view text;
  Where where;
};

/// For a front end in another language: errors name this line from now on, and no `Where`.
CUBEDOCK_API void set_line(std::string_view file, std::uint32_t line);

}  // namespace detail

template <class... Values>
void print(detail::Format format, const Values&... values) {
  print_values(format.text, std::array<Operand, sizeof...(Values)>{Operand{values}...},
               format.where);
}

}  // namespace cubedock::lang
