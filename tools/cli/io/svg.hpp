#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cubedock::tool {

namespace colour {
inline constexpr std::string_view blue = "#2b6cb0";
inline constexpr std::string_view orange = "#dd6b20";
inline constexpr std::string_view green = "#38a169";
inline constexpr std::string_view grey = "#718096";
inline constexpr std::string_view grid = "#e2e8f0";
}  // namespace colour

/// A drawing on white, in pixels from the top left.
class Svg {
 public:
  enum class Anchor { Start, Middle, End };

  /// The title is drawn at the top left.
  Svg(double width, double height, std::string_view title);

  /// `y` is the middle of the line. Any bytes stay text.
  void text(double x, double y, std::string_view text, Anchor anchor = Anchor::Start);
  void rectangle(double x, double y, double width, double height, std::string_view fill);
  void line(double x1, double y1, double x2, double y2, std::string_view stroke);
  /// `data` is in SVG's path syntax, and `attributes` in XML's.
  void path(std::string_view data, std::string_view attributes);
  /// A swatch with its label.
  void key(double x, double y, std::string_view fill, std::string_view label);

  void save(const std::filesystem::path& file) const;

 private:
  std::string body_;
};

/// A round step that divides `range` into about `count` parts.
[[nodiscard]] double tick_step(double range, double count);

}  // namespace cubedock::tool
