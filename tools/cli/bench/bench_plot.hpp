#pragma once

#include "bench/bench_result.hpp"

#include <filesystem>
#include <vector>

namespace cubedock::tool {

/// A bar for each shape: the speedup over the peer, or without one the rate.
void plot_bench(const std::filesystem::path& file, const BenchSetting& setting,
                const std::vector<BenchResult>& results);

}  // namespace cubedock::tool
