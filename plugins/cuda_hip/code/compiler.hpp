// Compiles users' sources with a vendor's run-time compiler, which is opened only then. Neither
// compiler needs a device.
//
// A faulty source throws `ErrorCode::InvalidArgument` with the compiler's log, and a missing
// compiler `ErrorCode::Unavailable`. A source may include the headers that come with it and the
// toolkit's, and no other file.
#pragma once

#include <cubedock/sdk/modules.hpp>

#include <string>
#include <string_view>

namespace cubedock::gpu {

/// NVIDIA's tools do not skip a byte-order mark.
[[nodiscard]] inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// The files of the compilers of that major version of CUDA, and of HIP.
[[nodiscard]] std::string find_nvrtc(int major_version);
[[nodiscard]] std::string find_hiprtc(int major_version);

/// A cubin, for an architecture such as 90, from the NVRTC of that major version of CUDA.
[[nodiscard]] std::string compile_with_nvrtc(const sdk::Code& source, int major_version,
                                             unsigned architecture);

/// A code object, for a target such as "gfx942" or "gfx90a:sramecc+:xnack-".
[[nodiscard]] std::string compile_with_hiprtc(const sdk::Code& source, int major_version,
                                              const std::string& target);

}  // namespace cubedock::gpu
