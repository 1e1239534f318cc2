#pragma once

#include "replay/passes.hpp"

#include <filesystem>
#include <string_view>

namespace cubedock::tool {

/// Live and reserved bytes over time, above a map of which addresses were in use when. Time counts
/// events. The file's size is bounded by its pixels, however long the trace.
void plot_replay(const std::filesystem::path& file, std::string_view title, const Trace& trace,
                 const FirstPass& pass);

}  // namespace cubedock::tool
