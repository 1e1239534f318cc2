#include "io/svg.hpp"

#include "io/output_file.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace cubedock::tool {
namespace {

std::string escaped(std::string_view text) {
  // XML has no way to hold control characters or broken UTF-8; fmt spells them out, in quotes.
  const std::string printable = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t at = 1; at + 1 < printable.size(); ++at) {
    if (printable[at] == '\\' && (printable[at + 1] == '"' || printable[at + 1] == '\\')) ++at;
    switch (printable[at]) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      default: result += printable[at];
    }
  }
  return result;
}

}  // namespace

Svg::Svg(double width, double height, std::string_view title)
    : body_(fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
                        R"(viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" )"
                        R"(fill="#1a202c">)",
                        width, height)) {
  rectangle(0, 0, width, height, "white");
  body_ += fmt::format(R"(<text x="16" y="26" font-size="15" font-weight="bold">{}</text>)",
                       escaped(title));
}

void Svg::text(double x, double y, std::string_view text, Anchor anchor) {
  body_ += fmt::format("\n<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>", x, y + 4,
                       std::array{"start", "middle", "end"}.at(static_cast<std::size_t>(anchor)),
                       escaped(text));
}

void Svg::rectangle(double x, double y, double width, double height, std::string_view fill) {
  path(fmt::format("M{:.1f} {:.1f}h{:.1f}v{:.1f}h{:.1f}z", x, y, width, height, -width),
       fmt::format("fill=\"{}\"", fill));
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view stroke) {
  path(fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x1, y1, x2, y2),
       fmt::format("stroke=\"{}\"", stroke));
}

void Svg::path(std::string_view data, std::string_view attributes) {
  body_ += fmt::format("\n<path {} d=\"{}\"/>", attributes, data);
}

void Svg::key(double x, double y, std::string_view fill, std::string_view label) {
  rectangle(x, y - 5, 10, 10, fill);
  text(x + 15, y, label);
}

void Svg::save(const std::filesystem::path& file) const { write_file(file, {body_, "\n</svg>\n"}); }

double tick_step(double range, double count) {
  const double rough = range / count;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  if (rough > 5 * power) return 10 * power;
  return power * (rough > 2 * power ? 5 : 2);
}

}  // namespace cubedock::tool
