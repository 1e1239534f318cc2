#include "bench/bench_plot.hpp"

#include "io/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cubedock::tool {
namespace {

constexpr double width = 960, left = 290, right = 770, top = 76, row_height = 15;

struct Bar {
  const BenchResult* result;
  std::optional<double> length;  ///< The log2 of the speedup, or the rate.
};

std::string label_of(const BenchResult& result) {
  if (!result.own.seconds) return "failed";
  const std::string rate = fmt::format("{:.3g} {}", result.rate(), result.rate_unit());
  return result.speedup() ? fmt::format("{:.2f}× at {}", *result.speedup(), rate) : rate;
}

}  // namespace

void plot_bench(const std::filesystem::path& file, const BenchSetting& setting,
                const std::vector<BenchResult>& results) {
  const bool compared = !setting.peer.empty();
  std::vector<Bar> bars;
  const char* unit = "";
  double low = compared ? -0.5 : 0, high = compared ? 1 : 1e-9;
  for (const BenchResult& result : results) {
    if (!result.chosen) continue;
    std::optional<double> length;
    if (result.speedup()) length = std::log2(*result.speedup());
    if (!compared && result.own.seconds) length = result.rate();
    if (result.own.seconds) unit = result.rate_unit();
    bars.push_back({&result, length});
    low = std::min(low, length.value_or(0));
    high = std::max(high, length.value_or(0));
  }
  const auto x_of = [&](double value) {
    return left + (right - left) * (value - low) / (high - low);
  };
  const double bottom = top + row_height * bars.size();

  Svg svg(width, bottom + 16, setting.title());
  svg.text(16, 44, compared ? fmt::format("Speedup over {}", setting.peer) : unit);
  const double step = compared ? (high - low > 3 ? 1 : 0.5) : tick_step(high, 6);
  for (double tick = std::ceil(low / step) * step; tick <= high; tick += step) {
    svg.line(x_of(tick), top - 3, x_of(tick), bottom, tick == 0 ? colour::grey : colour::grid);
    svg.text(x_of(tick), top - 12,
             compared ? fmt::format("{:.3g}×", std::exp2(tick)) : fmt::format("{:g}", tick),
             Svg::Anchor::Middle);
  }

  std::string_view suite;
  for (std::size_t row = 0; row < bars.size(); ++row) {
    const auto& [result, length] = bars[row];
    const double y = top + row_height * row, middle = y + row_height / 2;
    if (result->shape->suite != suite) {
      suite = result->shape->suite;
      svg.line(16, y, width - 16, y, colour::grid);
      svg.text(16, middle, suite);
    }
    svg.text(left - 10, middle, setting.label(result->shape->facts), Svg::Anchor::End);
    svg.text(right + 10, middle, label_of(*result));
    if (!length) continue;
    svg.rectangle(x_of(0), y + 2, x_of(*length) - x_of(0), row_height - 4,
                  *length < 0 ? colour::orange : colour::blue);
  }
  svg.save(file);
}

}  // namespace cubedock::tool
