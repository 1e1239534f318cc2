// The kernel of kernels/sources.hpp, in whichever form the subject takes.
#pragma once

#include "cases/cases.hpp"
#include "cases/code.hpp"

namespace cubedock::conform {

/// A form is one of the device's formats, or this.
inline constexpr std::string_view in_the_language = "the kernel language";

/// Those that the subject takes, with the language last. The formats that sources compile to are
/// tested through them. Throws `Skip` where there is none.
[[nodiscard]] std::vector<std::string_view> reverser_forms(const Subject& subject);

/// In the language, it declares so many bytes of shared memory, or by default what it needs.
[[nodiscard]] Code reverser_code(const Subject& subject, std::string_view form,
                                 std::uint64_t shared_memory_size = 0);

class Reverser {
 public:
  Reverser(const Subject& subject, std::string_view form);
  Reverser(const Subject& subject, const Code& binary);

  /// It reads and writes `size` bytes. A `surplus` argument does no harm.
  [[nodiscard]] Outcome launch(cubedock_stream* stream, cubedock_address output,
                               cubedock_address input, std::uint32_t addend,
                               bool surplus = false) const;
  [[nodiscard]] static Bytes result_of(const Bytes& input, std::uint32_t addend);

  static constexpr std::uint32_t units = 64, cubes = 5 * 3 * 2, size = 4 * units * cubes;

  Loaded loaded;
  std::uint64_t shared_memory_size;  ///< Of a launch. Zero where the code declares its own.

 private:
  const Subject& subject_;
  std::shared_ptr<const Translated> origin_;
};

/// A multiple of the device's `argument_alignment`, and at least `size`.
[[nodiscard]] std::uint64_t argument_step(const Subject& subject, std::uint64_t size);

/// Each of these cases stands on launches and their offsets. So where one fails, a fault of those
/// is looked for and named, and not laid to the case that happened to meet it.
[[nodiscard]] Cases with_launch_diagnosis(Cases cases);

}  // namespace cubedock::conform
