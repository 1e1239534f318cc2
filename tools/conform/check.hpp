// How a case ends, other than by passing.
#pragma once

#include <fmt/format.h>

#include <string>

namespace cubedock::conform {

/// It ends the process that runs the case, whose objects are therefore never destroyed.
struct Failure {
  std::string detail{};
  std::string rule{};  ///< Empty for the case's own.
};

/// Throw it only while the case owns no object of the plugin.
struct Skip {
  std::string reason{};
};

/// The rules that any case may find broken.
namespace rules {
inline constexpr auto error =
    "A call that fails returns a known status and gives `error` a message first.";
inline constexpr auto contained = "No exception crosses the ABI, and nothing aborts or exits.";
inline constexpr auto complete = "A table has every slot that is not marked optional.";
inline constexpr auto quiet = "Correct use logs no error.";
inline constexpr auto copy = "A copy moves exactly its bytes, between any kinds and offsets.";
inline constexpr auto fence =
    "A fence is reached only once the earlier commands have finished and the host can see what "
    "they wrote.";
inline constexpr auto order =
    "A stream runs its commands in order, each seeing what the others wrote.";
inline constexpr auto starts = "A command starts without any further call.";
inline constexpr auto launch = "A launch runs each cube once, in stream order, with its arguments.";
inline constexpr auto offset = "A kernel's buffer starts at the offset that its argument gives.";
inline constexpr auto far = "Sizes, offsets and strides have 64 bits.";
inline constexpr auto sizes = "The reader of a struct accepts a shorter or a longer one.";
inline constexpr auto release = "Destroying an object releases all that it holds.";
}  // namespace rules

template <class... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> detail,
             const Arguments&... arguments) {
  if (!holds) throw Failure{fmt::format(detail, arguments...)};
}

}  // namespace cubedock::conform
