#include "execution/modules/module.hpp"
#include "operation/device_state.hpp"
#include "support/access.hpp"
#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <cubedock/kernel.hpp>

#include <fmt/ranges.h>

#include <algorithm>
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

/// The device's own formats come first.
Ending ending_of(const std::filesystem::path& file, const std::vector<sdk::CodeFormat>& formats) {
  std::vector<Ending> candidates;
  for (const auto& [name, is_source, ending] : formats) {
    if (ending.empty()) continue;
    const auto* usual = std::ranges::find(endings, name, &Ending::format);
    const Content content = is_source ? Content::Text : Content::Bytes;
    candidates.push_back({ending, name, usual != endings.end() ? usual->content : content});
  }
  candidates.insert(candidates.end(), endings.begin(), endings.end());

  std::vector<std::string_view> known;
  for (const Ending& ending : candidates) {
    if (same_word(ending.ending, file.extension().string())) return ending;
    if (std::ranges::count(known, ending.ending) == 0) known.push_back(ending.ending);
  }
  reject("cannot tell the format of {}: the known endings are {}", file.string(),
         fmt::join(known, " "));
}

Code load_code(const std::filesystem::path& file, const std::vector<sdk::CodeFormat>& formats) {
  const Ending ending = ending_of(file, formats);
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

}  // namespace

Code Code::load(const std::filesystem::path& file) { return load_code(file, {}); }

Code Code::load(const std::filesystem::path& file, const Device& device) {
  return load_code(file, detail::code_formats(Access::state(device)->driver));
}

}  // namespace cubedock
