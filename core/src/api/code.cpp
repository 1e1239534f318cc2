#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <cubedock/kernel.hpp>

#include <fmt/ranges.h>

#include <array>
#include <system_error>
#include <vector>

namespace cubedock {

using namespace detail;

namespace {

constexpr std::uint64_t max_code_size = 256 * mib;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

enum class Content : std::uint8_t { Text, Bytes, Path };

struct Ending {
  std::string_view ending;
  std::string_view format;
  Content content;
};

constexpr std::array<Ending, 11> endings{{{".cu", "cuda", Content::Text},
                                          {".ptx", "ptx", Content::Text},
                                          {".cubin", "cubin", Content::Bytes},
                                          {".fatbin", "cubin", Content::Bytes},
                                          {".comp", "glsl", Content::Text},
                                          {".glsl", "glsl", Content::Text},
                                          {".spv", "spirv", Content::Bytes},
                                          {".hip", "hip", Content::Text},
                                          {".hsaco", "hsaco", Content::Bytes},
                                          {".co", "hsaco", Content::Bytes},
                                          {".so", "shared_object", Content::Path}}};

const Ending& ending_of(const std::filesystem::path& file) {
  std::vector<std::string_view> known;
  for (const Ending& ending : endings) {
    if (same_word(ending.ending, file.extension().string())) return ending;
    known.push_back(ending.ending);
  }
  reject("cannot tell the format of {}: the known endings are {}", file.string(),
         fmt::join(known, " "));
}

}  // namespace

Code Code::load(const std::filesystem::path& file) {
  const Ending& ending = ending_of(file);
  Code code{.format = std::string{ending.format}, .name = file.string()};
  try {
    const std::uint64_t size = std::filesystem::file_size(file);
    if (ending.content == Content::Path) {
      code.content = std::filesystem::absolute(file);
      return code;
    }
    if (size > max_code_size)
      reject("{} is over the limit of {}", code.name, format_size(max_code_size));
    code.content = read_file(file);
  } catch (const std::system_error& failure) {
    reject("cannot read {}: {}", code.name, failure.code().message());
  }

  if (ending.content == Content::Text) {
    // NVRTC ends the PTX that it gives with a zero byte.
    code.content.erase(code.content.find_last_not_of('\0') + 1);
    if (code.content.find('\0') != std::string::npos) {
      reject("{} is not UTF-8 text: it holds zero bytes, as UTF-16 does", code.name);
    }
    if (code.content.starts_with(byte_order_mark)) code.content.erase(0, byte_order_mark.size());
  }
  return code;
}

}  // namespace cubedock
