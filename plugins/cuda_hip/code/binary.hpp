// Reads the containers of machine code. A driver is given no size with them and trusts their
// offsets, so one that is cut short would crash it.
//
// Each function throws `ErrorCode::InvalidArgument` for bytes that are of another kind, or whose
// parts do not all lie within them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::gpu {

/// Checks an ELF file for that machine, and gives its sections of notes. `kind` is for the message.
std::vector<std::string_view> read_elf(std::string_view bytes, unsigned machine, const char* kind);

/// A cubin or a fatbin.
void check_nvidia_binary(std::string_view bytes);

/// The bytes of each parameter of a kernel.
using Signature = std::vector<std::uint64_t>;
using Signatures = std::map<std::string, Signature>;

/// Of each kernel in an AMD code object, or in a bundle of them, by name.
[[nodiscard]] Signatures read_amd_signatures(std::string_view bytes);

}  // namespace cubedock::gpu
