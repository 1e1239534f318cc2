// What each setting means, how it may be written, and how a bad one is refused.
#include <cubedock/config.hpp>
#include <cubedock/words.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <string>

namespace cubedock {
namespace {

using Catch::Matchers::ContainsSubstring;
using Pools = std::vector<PoolConfig>;

constexpr std::uint64_t mib = 1 << 20;

constexpr const char* every_setting = R"(
version: 1
plugins: {search_paths: [../plugins, /opt/plugins]}
backends:
  - CUDA
  - name: vulkan
    options: {validation: Yes, label: "No", cache: /Mixed/Case}
    memory: {pools: exclusive_pages, trace: ""}
    drop_queue: {max_bytes_count: 0}
    matmul: {rules: [{kernel: tiled}]}
    log: {level: off}
memory:
  pools:
    - sliced: {page_size: 64 MiB, max_slice_size: 1 MiB, max_pool_size: 1000 MB}
    - exclusive: {max_alloc_size: 1 GiB, dealloc_period: 5000}
  limit: 62.5%
  max_page_size: 256 MiB
  layout: contiguous
  trace: trace.csv
drop_queue: {max_bytes_count: 8, max_bytes_size: unlimited}
matmul:
  select: autotune
  rules:
    - when: {backend: vulkan, device: "H100: \"PCIe\", #1", dtype: f16, out_dtype: f32, layout: nt,
             precision: tf32, batch: 1, m: {max: 32}, n: {min: 8}, k: {min: 2, max: 3}, alignment: 16}
      kernel: coopmat
      params: {tile_m: 32, partition_buffering: Double, persistent: TRUE}
log: {level: debug}
)";

void check_every_setting(const Config& config) {
  CHECK(config.plugins.search_paths ==
        std::vector<std::filesystem::path>{"/no-such/plugins", "/opt/plugins"});
  CHECK(
      (std::get<Pools>(config.memory.pools) == Pools{SlicedPoolConfig{64 * mib, mib, 1'000'000'000},
                                                     ExclusivePoolConfig{1024 * mib, 5000}}));
  CHECK(std::get<Percent>(config.memory.limit).value == 62.5);
  CHECK(config.memory.max_page_size == 256 * mib);
  CHECK(config.memory.layout == MemoryLayout::Contiguous);
  CHECK(config.memory.trace == "/no-such/folder/trace.csv");
  CHECK(config.drop_queue == FlushingPolicy{8, unlimited});
  CHECK(config.matmul.select == MatmulSelect::Autotune);
  CHECK(config.log.level == LogLevel::Debug);

  REQUIRE(config.matmul.rules.size() == 1);
  const auto& [when, kernel, params, origin] = config.matmul.rules[0];
  CHECK((when.backend == "vulkan" && when.device == "H100: \"PCIe\", #1"));
  CHECK((when.dtype == DType::F16 && when.out_dtype == DType::F32));
  CHECK((when.layout == MatmulLayout::NT && when.precision == Precision::Tf32));
  CHECK(std::vector{when.batch.min, when.batch.max, when.m.min, when.m.max, when.n.min, when.n.max,
                    when.k.min, when.k.max, when.alignment.min} ==
        std::vector<std::uint64_t>{1, 1, 0, 32, 8, unlimited, 2, 3, 16});
  CHECK(kernel == "coopmat");
  CHECK(params ==
        Parameters{{"tile_m", "32"}, {"partition_buffering", "double"}, {"persistent", "true"}});

  REQUIRE(config.backends.size() == 2);
  CHECK((config.backends[0].name == "cuda" && !config.backends[0].memory));
  const BackendConfig& vulkan = config.backends[1];
  CHECK(vulkan.options ==
        Parameters{{"validation", "true"}, {"label", "No"}, {"cache", "/Mixed/Case"}});
  CHECK(std::get<MemoryPoolsPreset>(vulkan.memory.value().pools) ==
        MemoryPoolsPreset::ExclusivePages);
  CHECK((vulkan.memory->max_page_size == 256 * mib && vulkan.memory->trace.empty()));
  CHECK(vulkan.drop_queue.value() == FlushingPolicy{0, unlimited});
  CHECK(vulkan.matmul.value().select == MatmulSelect::Autotune);
  CHECK((vulkan.matmul->rules.size() == 1 && vulkan.matmul->rules[0].kernel == "tiled"));
  CHECK(vulkan.log.value().level == LogLevel::Off);
}

TEST_CASE("every key reaches its field") {
  const Config config = Config::parse(every_setting, "/no-such/folder");
  check_every_setting(config);
  CHECK(config.matmul.rules[0].origin == "<config>:24:7");
}

TEST_CASE("a written config loads to the same settings") {
  check_every_setting(Config::parse(Config::parse(every_setting, "/no-such/folder").to_yaml()));
}

TEST_CASE("a deployer's settings are read, and written back") {
  const Config read = Config::parse(R"(
backends: [Vulkan:1, "vulkan: RTX 4090", {name: vulkan, device: 0}, name: "cuda:a: b", cuda]
memory: {pools: [sliced: {page_size: 1 MiB}, SubSlices], pitch_alignment: 1 KiB}
cache: {folder: kept})",
                                    "/no-such");
  for (const Config& config : {read, Config::parse(read.to_yaml())}) {
    std::string entries;
    for (const BackendConfig& entry : config.backends) {
      entries += entry.name + '/' + entry.device + '|';
    }
    CHECK(entries == "vulkan/1|vulkan/RTX 4090|vulkan/0|cuda/a: b|cuda/|");
    CHECK((std::get<Pools>(config.memory.pools) ==
           Pools{SlicedPoolConfig{mib}, MemoryPoolsPreset::SubSlices}));
    CHECK(config.memory.pitch_alignment == 1024U);
    CHECK(config.cache.folder == "/no-such/kept");
  }
  const Config undone = Config::parse(
      "{memory: {pitch_alignment: 64}, backends: [{name: a, memory: {pitch_alignment: auto}}]}");
  CHECK(!undone.backends.at(0).memory.value().pitch_alignment);
}

TEST_CASE("one parser knows every member of an enum, from its to_string") {
  STATIC_CHECK(words_of<DType>.size() == all_dtypes.size());
  STATIC_CHECK(words_of<LogLevel>.back() == "off");
  CHECK(from_string<Activation>("activation", "silu") == Activation::Silu);
  CHECK(from_string<Activation>("activation", "Gelu-Tanh") == Activation::GeluTanh);
  CHECK_THROWS_WITH(from_string<Precision>("precision", "tf23"),
                    "unknown precision 'tf23'; did you mean 'tf32'? (valid: full, tf32, split)");
  CHECK_THROWS_WITH(from_string<DType>("type", "\x1b[2J"), ContainsSubstring("'\\x1b[2J'"));
}

TEST_CASE("text that looks like YAML is written as text") {
  for (const char* text :
       {"<<",  "",    "~",   "null", "No", "*a", "&a",        "!a", "a: b",   "a, b]",
        "# a", " a ", "- a", "'",    "\"", "\\", "a\n...\nb", "\r", "\u00a0", "\u0085"}) {
    CAPTURE(text);
    const Config config{.backends = {{.name = "cpu", .options = {{text, text}}}}};
    CHECK(Config::parse(config.to_yaml()).backends.at(0).options == config.backends[0].options);
  }
}

TEST_CASE("a key that escapes make long is written so that it reads back") {
  const Parameters options{{std::string(600, '"'), "a"}, {std::string(2000, 'k'), "b"}};
  const Config config{.backends = {{.name = "cpu", .options = options}}};
  CHECK(Config::parse(config.to_yaml()).backends.at(0).options == options);
}

TEST_CASE("rules written alone set nothing else") {
  const MatmulRule rule{.when = {.device = "null", .m = {7, 7}}, .kernel = "tiled"};
  CHECK(to_yaml({rule}) == R"(version: 1
matmul:
  rules:
    - when: {device: "null", m: 7}
      kernel: tiled
)");
  CHECK(Config::parse(to_yaml({})).matmul.rules.empty());
}

TEST_CASE("empty files and sections give the defaults") {
  for (const char* text : {"", "\n", "# nothing\n", "---\n", "---\n...\n", "{}", "\xEF\xBB\xBF",
                           "include:\nplugins:\nbackends:\nmemory:\nmatmul:\n  rules:\nlog: {}"}) {
    CAPTURE(text);
    CHECK(Config::parse(text).to_yaml() == Config{}.to_yaml());
  }
}

TEST_CASE("a file means the same however it is saved or typed") {
  const std::string clean = Config::parse("memory: {pools: sub_slices, limit: 67108864}").to_yaml();
  for (const char* text : {
           "memory:\r\n  pools: sub_slices\r\n  limit: 64 MiB\r\n",
           "# CR\rmemory:\r  pools: sub_slices\r  limit: '64\u00a0MiB'\r",
           "memory:\n  pools: sub_slices # Mixed\r  limit: 64 MiB\r\n",
           "# Caf\xE9, in Latin-1\nmemory: {pools: sub_slices, limit: 64 MiB}",
           "\xEF\xBB\xBFmemory:\n  pools: SubSlices\n  limit: 64MiB",
           "---\nmemory: # pools\n  pools: sub-slices\n  limit: 64 mib # enough\n---\n",
           R"({"version": "1", "memory": {"pools": "SUB_SLICES", "limit": "67108864"}})",
           "memory:\n  <<: {pools: sub_slices, limit: 1}\n  limit: 0.0625 GiB",
           "memory: {<<: [{limit: 67_108_864}, {limit: 1, pools: sub_slices}]}",
           "memory: !!map {pools: !!str sub_slices, limit: 67.108864 MB}",
       }) {
    CAPTURE(text);
    CHECK(Config::parse(text).to_yaml() == clean);
  }
}

TEST_CASE("a file in UTF-16, as PowerShell writes it, keeps its text") {
  const std::u16string_view text = u"\uFEFFmemory:\r\n  trace: /\u010Dty\u0159i.csv\r\n";
  const Config config =
      Config::parse({reinterpret_cast<const char*>(text.data()), 2 * text.size()});
  CHECK(config.memory.trace == "/\u010Dty\u0159i.csv");
}

TEST_CASE("an anchor can be reused and merged") {
  const Config config = Config::parse(R"(
matmul:
  rules:
    - &first {kernel: tiled, params: &tile {tile_m: 32, tile_n: 64}}
    - {<<: *first, params: {<<: *tile, tile_n: 128}})");
  CHECK(config.matmul.rules.at(1).kernel == "tiled");
  CHECK(config.matmul.rules[1].params == Parameters{{"tile_m", "32"}, {"tile_n", "128"}});
}

TEST_CASE("sizes are exact") {
  for (const auto& [text, bytes] : {std::pair<std::string, std::uint64_t>{"1.5 GB", 1'500'000'000},
                                    {"1.1gb", 1'100'000'000},
                                    {"1e9", 1'000'000'000},
                                    {"010 KB", 10'000},
                                    {"2 TiB", 2 * mib * mib},
                                    {"18446744073709551614", unlimited - 1}}) {
    CHECK(Config::parse("memory: {max_page_size: " + text + "}").memory.max_page_size == bytes);
  }
}

TEST_CASE("a bad setting is refused with its position and the cause") {
  for (const auto& [text, message] : {
           std::pair{"memroy: {}", ":1:1: unknown key 'memroy'; did you mean 'memory'?"},
           {"memory:\n  limt: 1", ":2:3: unknown memory key 'limt'; did you mean 'limit'?"},
           {"memory: {pools: elastik}", ":1:17: unknown memory.pools 'elastik'; did you mean 'el"},
           {"log: {}\nlog: {}", ":2:1: repeated key 'log'; the first is on line 1"},
           {"- cpu", ":1:1: the file must be a mapping"},
           {"backends: cpu", ":1:11: backends must be a list"},
           {"memory:\n  limit:\nlog:", ":2:3: memory.limit must be a single value, not empty"},
           {"memory: {limit: 6G}", ":1:17: memory.limit must be a size"},
           {"memory: {limit: 0.8}", "must be a size"},
           {"memory: {limit: -1}", "must be a size"},
           {"memory: {limit: nan}", "must be a size"},
           {"memory:\n  limit: 1,5 GB", "must be a size"},
           {"memory: {limit: 16777216 TiB}", "below 2^64"},
           {"memory: {limit: 0}", ":1:17: memory.limit must be above 0"},
           {"memory: {limit: 101%}", ":1:17: memory.limit must be above 0% and at most 100%"},
           {"memory: {max_page_size: 0}", ":1:25: memory.max_page_size must be above 0"},
           {"memory: {trace: a.csv}", "must be an absolute path"},
           {"memory: {trace: \"/a\\0b\"}", "NUL"},
           {"backends: [{name: a, options: {\"b\\0\": 1}}]",
            ":1:32: this text holds U+0000, a NUL"},
           {"memory: {trace: /\uFFFF}", ":1:17: this text holds U+FFFF, a noncharacter"},
           {"memory: {trace: /caf\xE9}", ":1:17: this text is not UTF-8"},
           {"memory: {pools: []}", ":1:17: memory.pools is an empty list"},
           {"memory: {pools: [{}]}", "memory.pools[0] must be one pool"},
           {"memory: {pools: [sliced: {page_size: 0}]}", "needs a page_size above 0"},
           {"memory: {pools: [sliced: {page_size: 8, max_slice_size: 9}]}", "is above page_size"},
           {"memory: {pools: [sliced: {page_size: 8, max_pool_size: 7}]}", "is below page_size"},
           {"memory: {pools: [exclusive: {}]}", "needs a max_alloc_size"},
           {"drop_queue: {max_bytes_count: 1.5}", "must be a whole number, not '1.5'"},
           {"backends: [cpu, CPU]", ":1:17: the backend 'cpu' is listed twice"},
           {"backends: ['cuda:a', 'cuda:A']", "the backend 'cuda:A' is listed twice"},
           {"backends: [cuda, 'cuda:1']", ":1:18: 'cuda:1' would never apply"},
           {"backends: ['cuda:1', {name: cuda, options: {a: b}}]", "in its first entry, 'cuda:1'"},
           {"backends: ['cuda:']", ":1:12: backends[0] must be a device's index or a part"},
           {"backends: [':1']", "a backend needs a name"},
           {"backends: [{name: 'cuda:1', device: 0}]", "the only place that names"},
           {"matmul: {rules: [{kernel: a, when: {backend: 'cuda:1'}}]}", "goes in `device`"},
           {"memory: {pools: [elastic, sliced: {page_size: 8}]}", "so it must be last"},
           {"memory: {pools: [elastik]}", "unknown memory.pools[0] 'elastik'; did you mean"},
           {"memory: {pitch_alignment: 48}", ":1:27: memory.pitch_alignment must be auto or a"},
           {"memory: {pitch_alignment: 0}", "a power of two up to 64 KiB, not 0 bytes"},
           {"memory: {pitch_alignment: 128 KiB}", "a power of two up to 64 KiB"},
           {"backends: [options: {}]", "a backend needs a name"},
           {"backends: [{name: a, options: {b: [1]}}]", "backends[0].options.b must be a single"},
           {"matmul: {rules: [when: {}]}", "a rule needs a kernel"},
           {"matmul: {rules: [{kernel: a, when: {m: {min: 2, max: 1}}}]}", "above its max"},
           {"matmul: {rules: [{kernel: a, when: {alignment: 32}}]}", "never matches"},
           {"novelty: 1\nversion: 2", ":2:10: version must be 1, the newest"},
           {"log: {}\n---\nmemory: {}", ":3:1: a second YAML document"},
           {"log: !include other.yaml", "the tag '!include' is not supported"},
           {"log: {<<: 1}", "merges only mappings"},
           {"log: &a {level: *a}", "inside its own anchor"},
           {"log: {level: debug", "not valid YAML"},
           {"memory:\n  trace: '/a\nlog: {}\n",
            ":2:10: not valid YAML: this quote is never closed"},
           {"device: cpu", "unknown key 'device' (valid: "},
           {"cache: off", "cache must be a mapping"},
           {"lgo: {}", "did you mean 'log'?"},
           {"log:\n\tlevel: info", "line 2 is indented with a tab"},
           {"version:\u00a01\nlog: {}", "line 1 has a no-break space"},
           {",", "not valid YAML"},
       }) {
    CAPTURE(text);
    CHECK_THROWS_WITH(Config::parse(text), ContainsSubstring(message));
  }
}

TEST_CASE("a tab may stand in a blank line, and before a comment") {
  for (const std::string gap : {"\t", "  \t", "\t# note", " \t\t# note"}) {
    for (const std::string ending : {"\n", "\r\n", "\r"}) {
      std::string text, wide = "\xFF\xFE";
      for (const char* line : {"log:", "  level: info", "backends:", "  - cpu", "version: 1"}) {
        text += gap + ending + line + ending;
      }
      text += gap;
      for (const char letter : text) wide += {letter, '\0'};
      CAPTURE(text);
      for (const Config& config : {Config::parse(text), Config::parse(wide)}) {
        CHECK(config.log.level == LogLevel::Info);
        CHECK(config.backends.at(0).name == "cpu");
      }
    }
  }
}

TEST_CASE("settings from C++ meet the same rules") {
  CHECK_NOTHROW(Config::parse(every_setting, "/").validate());
  Config config;
  config.backends = {{.name = "cpu", .memory = MemoryConfig{.pools = Pools{SlicedPoolConfig{}}}}};
  CHECK_THROWS_WITH(config.validate(), ContainsSubstring("backends[0]: memory.pools[0]: a sliced"));
  config.matmul.rules.emplace_back();
  CHECK_THROWS_WITH(config.validate(), ContainsSubstring("rules[0]: a rule needs a kernel"));
}

}  // namespace
}  // namespace cubedock
