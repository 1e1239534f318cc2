// What the fuzz targets share. Each includes this once, and defines `check`.
#pragma once

#include <cubedock/error.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace cubedock::fuzz {

/// Reads one input. A crash, or an exception that leaves it, is a finding.
void check(std::string_view input);

inline void expect(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", property);
  std::abort();
}

/// Gives nothing where `read` refuses its input, which it must do with an `Error` of that code.
template <class Read>
std::optional<std::invoke_result_t<Read>> unless_refused(ErrorCode code, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() != code) throw;
    return std::nullopt;
  }
}

/// A regular file that is on no disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents) {
    expect(write(descriptor_, contents.data(), contents.size()) == std::ssize(contents),
           "a file can be made in memory");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_ = memfd_create("input", MFD_CLOEXEC);
};

/// With a byte-order mark and CRLF.
inline std::string as_on_windows(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  std::string saved{text.starts_with(mark) ? "" : mark};
  for (const char letter : text) {
    if (letter == '\n' && !saved.ends_with('\r')) saved += '\r';
    saved += letter;
  }
  return saved;
}

}  // namespace cubedock::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each program has one source that includes this.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cubedock::fuzz::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
