#pragma once

#include <memory>
#include <string>

namespace cubedock::cpu {

using Library = std::unique_ptr<void, int (*)(void*)>;

/// Loads a shared object as its file is now. The system's loader would hand back whatever it had
/// loaded from that path before, so it is given a private copy, which no rebuild of the file
/// touches either. Throws `ErrorCode::InvalidArgument` with the reason.
[[nodiscard]] Library load_library_copy(const std::string& path);

}  // namespace cubedock::cpu
