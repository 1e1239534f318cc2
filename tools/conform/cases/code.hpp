// The suite's own kernel, loaded on the subject in one of its formats.
#pragma once

#include "objects.hpp"

#include <array>
#include <string>
#include <vector>

namespace cubedock::conform {

/// The formats that the sources compile to are tested through them.
inline constexpr std::array<std::string_view, 6> known_formats{"callable", "shared_object", "glsl",
                                                               "ptx",      "cuda",          "hip"};

[[nodiscard]] std::vector<cubedock_code_format> list_formats(const Subject& subject);
[[nodiscard]] bool lists_format(const Subject& subject, std::string_view name);

/// Code in the ABI's form. `content` is a copy, whose heap block is aligned as the ABI asks.
struct Code {
  Code(std::string_view format, std::string_view bytes);
  [[nodiscard]] static Code of(const cubedock_callable& callable);

  [[nodiscard]] Outcome compile(const Subject& subject, std::vector<Code>& binaries) const;
  [[nodiscard]] Outcome load(const Subject& subject, cubedock_module** module) const;

  std::string format;
  std::vector<char> content;
};

/// The kernel of kernels/sources.hpp.
class Reverser {
 public:
  Reverser(const Subject& subject, std::string_view format);
  Reverser(const Subject& subject, const Code& binary);

  /// It reads and writes `size` bytes. A fourth argument is one too many, and does no harm.
  [[nodiscard]] Outcome launch(cubedock_stream* stream, cubedock_address output,
                               cubedock_address input, std::uint32_t addend,
                               std::uint64_t argument_count = 3) const;
  [[nodiscard]] static Bytes result_of(const Bytes& input, std::uint32_t addend);

  static constexpr std::uint32_t units = 64, cubes = 5 * 3 * 2, size = 4 * units * cubes;

  Owned<cubedock_module> module;
  std::uint64_t shared_memory_size;  ///< Of a launch. Zero where the code declares its own.

 private:
  const Subject& subject_;
  Owned<cubedock_kernel> kernel_;
};

/// A file that has no name but this one, and lasts as long as the process.
[[nodiscard]] std::string write_temporary_file(std::string_view content);

/// The reverser as code for `load`.
[[nodiscard]] Code reverser_binary(const Subject& subject, std::string_view format);

}  // namespace cubedock::conform
