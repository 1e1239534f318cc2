// What `print` leaves in its buffer: a count of words, then for each call the number of its
// message, from 1, and its values in one word or two each.
#pragma once

#include "lang/ir/program.hpp"

#include <span>

namespace cubedock::lang {

/// The buffer's size. It starts as zeros.
inline constexpr std::uint32_t printed_words = 1U << 18;

/// A line for each call, and one more if some did not fit.
[[nodiscard]] std::string printed_text(std::span<const ir::Message> messages,
                                       std::span<const std::uint32_t> words);

}  // namespace cubedock::lang
