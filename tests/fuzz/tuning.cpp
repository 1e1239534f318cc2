// A tuning file that loads keeps its entries when it is written again.
#include "config/tuning_file.hpp"
#include "config/yaml_tree.hpp"
#include "fuzz/target.hpp"

namespace cubedock::fuzz {

void check(std::string_view input) {
  using detail::format_tuning_file, detail::parse_tuning_file;
  const auto entries =
      unless_refused(ErrorCode::InvalidConfig, [&] { return parse_tuning_file(input); });
  if (!entries) return;
  const std::string written = format_tuning_file(*entries);
  if (written.size() > detail::max_yaml_size) return;  // Its aliases have been spelled out.
  expect(parse_tuning_file(written) == *entries, "entries read back as written");
}

}  // namespace cubedock::fuzz
