// From steps to bytes.
#pragma once

#include "lang/x86/allocate.hpp"

namespace cubedock::lang::x86 {

/// The registers that the encoder leaves to the allocator.
[[nodiscard]] RegisterFile register_file(std::uint32_t level);

/// Gives the code's pool, padded to 64 bytes, and then its function. It must start on 64 bytes.
[[nodiscard]] std::string encode(Code& code, const Allocation& allocation, std::uint32_t level);

}  // namespace cubedock::lang::x86
