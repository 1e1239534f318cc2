#include "replay/replay_plot.hpp"

#include "io/svg.hpp"
#include "io/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace cubedock::tool {
namespace {

constexpr int margin = 84, columns = 860;
constexpr int curves_top = 64, curves_height = 190;
constexpr int map_top = 304, map_height = 360;

struct LifetimeClass {
  double below;  ///< As a share of the whole trace.
  std::string_view colour;
  std::string_view label;
};

constexpr std::array<LifetimeClass, 3> lifetime_classes{{{0.01, colour::orange, "under 1%"},
                                                         {0.25, colour::green, "under 25%"},
                                                         {2, colour::blue, "longer"}}};

/// How much of each pixel the rectangles cover. A rectangle costs the same at any size, as only its
/// corners are noted until `finish` sums them.
class Coverage {
 public:
  void add(double x1, double y1, double x2, double y2) {
    add_corner(x1, y1, 1);
    add_corner(x2, y1, -1);
    add_corner(x1, y2, -1);
    add_corner(x2, y2, 1);
  }

  void finish() {
    for (auto& row : rows_) std::partial_sum(row.begin(), row.end(), row.begin());
    for (std::size_t y = 1; y < rows_.size(); ++y) {
      std::ranges::transform(rows_[y], rows_[y - 1], rows_[y].begin(), std::plus{});
    }
  }

  [[nodiscard]] double at(int x, int y) const { return rows_[y][x]; }

 private:
  void add_corner(double x, double y, double sign) {
    const auto column = static_cast<std::size_t>(x), row = static_cast<std::size_t>(y);
    const double right = x - column, up = y - row;
    rows_[row][column] += sign * (1 - right) * (1 - up);
    rows_[row][column + 1] += sign * right * (1 - up);
    rows_[row + 1][column] += sign * (1 - right) * up;
    rows_[row + 1][column + 1] += sign * right * up;
  }

  std::vector<std::array<double, columns + 2>> rows_{map_height + 2};
};

struct AddressSpace {
  std::vector<double> addresses{};  ///< For each allocation.
  double size = 0;
};

/// Stacks the pages in order of creation, and leaves out addresses that no buffer ever touched.
AddressSpace stack_pages(const Trace& trace, const std::vector<Placement>& placements) {
  std::vector<std::size_t> order(placements.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::pair{placements[index].page, placements[index].offset};
  });
  AddressSpace space{.addresses = std::vector<double>(order.size())};
  Placement reached;
  for (const std::size_t index : order) {
    const auto [page, offset] = placements[index];
    if (page != reached.page || offset > reached.offset) reached = {page, offset};
    space.addresses[index] = space.size - static_cast<double>(reached.offset - offset);
    const std::uint64_t end = std::max(reached.offset, offset + trace.allocations[index].size);
    space.size += static_cast<double>(end - std::exchange(reached.offset, end));
  }
  space.size = std::max(space.size, 1.0);
  return space;
}

void draw_byte_axis(Svg& svg, int top, int height, double range) {
  const std::uint64_t step = std::bit_ceil(static_cast<std::uint64_t>(range / 7) + 1);
  for (std::uint64_t bytes = 0; bytes <= range; bytes += step) {
    const double y = top + height * (1 - bytes / range);
    svg.line(margin - 4, y, margin + columns, y, colour::grid);
    svg.text(margin - 8, y, format_size(bytes), Svg::Anchor::End);
  }
}

void draw_event_axis(Svg& svg, int y, std::size_t events) {
  const double step = std::max(tick_step(events, 8), 1.0);
  for (double event = 0; event <= events; event += step) {
    const double x = margin + columns * event / events;
    svg.line(x, y, x, y + 4, colour::grey);
    svg.text(x, y + 14, fmt::format("{:.0f}", event), Svg::Anchor::Middle);
  }
  svg.text(margin + columns / 2.0, y + 32, "allocations and releases so far", Svg::Anchor::Middle);
}

/// Each pixel's column shows the largest of its values, so that no peak is lost.
std::string outline(const std::vector<std::uint64_t>& values, double range) {
  std::string path = fmt::format("M{} {}", margin, curves_top + curves_height);
  for (std::size_t x = 0; x < columns; ++x) {
    const std::size_t first = x * values.size() / columns;
    const std::size_t count = std::max((x + 1) * values.size() / columns - first, std::size_t{1});
    const double largest = std::ranges::max(std::span{values}.subspan(first, count));
    path += fmt::format("V{:.1f}h1", curves_top + curves_height * (1 - largest / range));
  }
  return path + fmt::format("V{}", curves_top + curves_height);
}

void draw_curves(Svg& svg, const Trace& trace, const FirstPass& pass) {
  std::vector<std::uint64_t> live, reserved;
  std::uint64_t bytes = 0;
  for (const TraceEvent& event : trace.events) {
    bytes = event.release ? bytes - event.size : bytes + event.size;
    reserved.push_back(std::max(bytes, pass.reserved_bytes[live.size()]));
    live.push_back(bytes);
  }
  const double range = std::max<double>(pass.counters.peak_bytes_reserved, 1) * 1.03;
  draw_byte_axis(svg, curves_top, curves_height, range);
  svg.path(outline(reserved, range), R"(fill="#cbd5e0")");
  svg.path(outline(live, range), fmt::format(R"(fill="{}")", colour::blue));
  svg.key(margin, curves_top - 14, colour::blue,
          fmt::format("live, at most {}", format_size(trace.peak_live_bytes)));
  svg.key(margin + 200, curves_top - 14, "#cbd5e0",
          fmt::format("reserved, at most {}", format_size(pass.counters.peak_bytes_reserved)));
}

using Layers = std::array<Coverage, lifetime_classes.size()>;

/// Twice the class that covers most of a pixel, plus one where under half of the pixel is in use.
std::optional<std::size_t> shade_at(const Layers& layers, int x, int y) {
  double total = 0;
  std::size_t most = 0;
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    total += layers[layer].at(x, y);
    if (layers[layer].at(x, y) > layers[most].at(x, y)) most = layer;
  }
  // Faint pixels count too: the buffers that set the peak often live for a few events.
  if (total < 0.01) return {};
  return 2 * most + (total < 0.5 ? 1 : 0);
}

/// One path for each shade, of the runs in each column of pixels.
void draw_layers(Svg& svg, const Layers& layers) {
  std::array<std::string, 2 * lifetime_classes.size()> paths;
  for (int x = 0; x < columns; ++x) {
    std::array<std::optional<int>, paths.size()> pens{};
    for (int y = 0, end = 0; y < map_height; y = end) {
      const auto shade = shade_at(layers, x, y);
      while (end < map_height && shade_at(layers, x, end) == shade) ++end;
      if (!shade) continue;
      const std::optional<int> pen = std::exchange(pens[*shade], end);
      paths[*shade] += pen ? fmt::format("m0-{}", y - *pen)
                           : fmt::format("M{}.5 {}", margin + x, map_top + map_height - y);
      paths[*shade] += fmt::format("v-{}", end - y);
    }
  }
  for (std::size_t shade = 0; shade < paths.size(); ++shade) {
    svg.path(paths[shade],
             fmt::format(R"(stroke="{}" stroke-opacity="{}" shape-rendering="crispEdges")",
                         lifetime_classes[shade / 2].colour, shade % 2 == 0 ? 1 : 0.35));
  }
}

void draw_address_map(Svg& svg, const Trace& trace, const FirstPass& pass) {
  const AddressSpace space = stack_pages(trace, pass.placements);
  const double events = trace.events.size(), scale = map_height / space.size;
  Layers layers;
  std::vector<double> births(trace.allocations.size());
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    const auto [size, allocation, release] = trace.events[index];
    const double now = index / events, address = space.addresses[allocation];
    const double birth = std::exchange(births[allocation], now);
    if (!release) continue;
    std::size_t layer = 0;
    while (now - birth >= lifetime_classes[layer].below) ++layer;
    layers[layer].add(birth * columns, address * scale, now * columns, (address + size) * scale);
  }
  for (Coverage& layer : layers) layer.finish();

  draw_byte_axis(svg, map_top, map_height, space.size);
  draw_layers(svg, layers);
  svg.text(margin, map_top - 16,
           "Addresses in use, by the share of the trace that a buffer lives:");
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    svg.key(margin + 400 + 100.0 * layer, map_top - 16, lifetime_classes[layer].colour,
            lifetime_classes[layer].label);
  }
}

}  // namespace

void plot_replay(const std::filesystem::path& file, std::string_view title, const Trace& trace,
                 const FirstPass& pass) {
  Svg svg(margin + columns + 28, map_top + map_height + 48, title);
  draw_curves(svg, trace, pass);
  draw_address_map(svg, trace, pass);
  draw_event_axis(svg, map_top + map_height, trace.events.size());
  svg.save(file);
}

}  // namespace cubedock::tool
