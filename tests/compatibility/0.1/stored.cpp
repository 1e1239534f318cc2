// Opens the files that users stored: stored FOLDER [BACKEND...]
// The tuned rules of each named backend are run too.
#include "expect.hpp"

#include <algorithm>
#include <filesystem>
#include <string>

namespace {

using namespace cubedock;
namespace fs = std::filesystem;

constexpr std::uint64_t mib = 1 << 20;

void check_sections(const Config& config, const fs::path& folder) {
  EXPECT(config.plugins.search_paths == std::vector{folder / "plugins"});
  EXPECT(std::get<std::vector<PoolConfig>>(config.memory.pools) ==
         std::vector<PoolConfig>{
             SlicedPoolConfig{
                 .page_size = 64 * mib, .max_slice_size = 8 * mib, .max_pool_size = 1024 * mib},
             ExclusivePoolConfig{.max_alloc_size = 1'500'000'000, .dealloc_period = 5000}});
  EXPECT(std::get<std::uint64_t>(config.memory.limit) == 6144 * mib);
  EXPECT(config.memory.max_page_size == 1024 * mib && config.memory.trace == folder / "trace.csv");
  EXPECT(config.memory.layout == MemoryLayout::Contiguous);
  EXPECT(config.drop_queue == FlushingPolicy{unlimited, 4096});
  EXPECT(config.log.level == LogLevel::Error && config.log.timeline == folder / "timeline.json");

  EXPECT(config.matmul.select == MatmulSelect::Autotune && config.matmul.rules.size() == 7);
  const MatmulRule& rule = config.matmul.rules[0];
  const MatmulCondition& when = rule.when;
  EXPECT(when.backend == "vulkan" && when.device == "H100" && when.layout == MatmulLayout::NT);
  EXPECT(when.dtype == DType::F16 && when.out_dtype == DType::F32);
  EXPECT(when.precision == Precision::Full && when.alignment.min == 16 && when.batch.max == 1);
  EXPECT(when.m.max == 32 && when.n.min == 128 && when.k.min == 16 && when.k.max == 4096);
  EXPECT(rule.kernel == "coopmat" && !rule.origin.empty());
  EXPECT(rule.params == Parameters{{"tile_m", "32"}, {"partition_buffering", "double"}});
}

void check_backends(const std::vector<BackendConfig>& backends) {
  EXPECT(backends.size() == 4 && backends[3].name == "hip" && !backends[3].memory);
  const BackendConfig &cuda = backends[0], &vulkan = backends[1];
  EXPECT(cuda.options == Parameters{{"dependent_launch", "false"}});
  EXPECT(std::get<MemoryPoolsPreset>(cuda.memory->pools) == MemoryPoolsPreset::SubSlices);
  EXPECT(std::get<Percent>(cuda.memory->limit).value == 80);
  EXPECT(std::get<MemoryPoolsPreset>(vulkan.memory->pools) == MemoryPoolsPreset::ExclusivePages);
  EXPECT(vulkan.options.at("unified_memory") == "false" && vulkan.log->level == LogLevel::Off);
  EXPECT(vulkan.drop_queue == FlushingPolicy{0, 4096} && vulkan.matmul->rules.empty());
}

void open_config(const fs::path& folder) {
  const Config loaded = Config::load(folder / "config.yaml");
  for (const Config& config : {loaded, Config::parse(loaded.to_yaml(), folder)}) {
    config.validate();
    check_sections(config, folder);
    check_backends(config.backends);
  }
  EXPECT(Runtime{loaded}.device("cpu").info().multiprocessor_count == 2);
  EXPECT(error_of([] { return Config::parse("version: 0"); }) == ErrorCode::InvalidConfig);
}

/// Each rule that `cubedock tune` wrote still matches its problem, and its variant still runs.
void run_tuned_rules(const fs::path& file, const std::string& backend) {
  std::vector<MatmulRule> rules = Config::load(file).matmul.rules;
  EXPECT(rules.size() == 6);
  for (MatmulRule& rule : rules) rule.when.device.reset();
  const Device device = Runtime{Config::parse(to_yaml(rules))}.device(backend);
  const Stream stream = device.create_stream();
  for (const MatmulRule& rule : rules) {
    const MatmulCondition& when = rule.when;
    const auto ones = [&](DType dtype, std::uint64_t rows, std::uint64_t columns, char letter) {
      const Shape shape = letter == 'N' ? Shape{rows, columns} : Shape{columns, rows};
      const Tensor dense{stream.allocate(rows * columns * size_of(dtype)), {dtype, shape}};
      stream.fill(dense, 1);
      return letter == 'N' ? dense : dense.transposed();
    };
    const std::string_view letters = to_string(*when.layout);
    const Tensor a = ones(*when.dtype, when.m.min, when.k.min, letters[0]);
    const Tensor b = ones(*when.dtype, when.k.min, when.n.min, letters[1]);
    const Tensor d = ones(*when.out_dtype, when.m.min, when.n.min, 'N');
    const MatmulVariant chosen = explain_matmul(device, d.layout(), a.layout(), b.layout()).chosen;
    EXPECT(chosen.kernel == rule.kernel && std::ranges::includes(chosen.params, rule.params));
    matmul_into(stream, d, a, b);
    const Tensor wide = stream.allocate(DType::F32, d.shape());
    stream.copy(wide, d);
    EXPECT(stream.download<float>(wide) == Floats(d.element_count(), float(when.k.min)));
  }
}

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count >= 2);
  const fs::path folder = fs::canonical(arguments[1]);
  open_config(folder);
  for (const char* backend : {"cpu", "vulkan", "cuda"}) {
    const fs::path file = folder / ("tuned-" + std::string{backend} + ".yaml");
    EXPECT(Config::load(file).matmul.rules.at(5).when.backend == backend);
    if (std::count(arguments + 2, arguments + count, std::string{backend}) != 0) {
      run_tuned_rules(file, backend);
    }
  }
}
