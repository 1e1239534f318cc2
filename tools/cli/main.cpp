// The command line's grammar. This is the only file that sees CLI11, which is slow to compile.
#include "commands/commands.hpp"
#include "io/text.hpp"

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <functional>

namespace cubedock::tool {
namespace {

/// Adds an option whose text `parse` turns into the value.
template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, Value& value, const Parse& parse,
                        const std::string& help) {
  return app.add_option_function<std::string>(
      name, [&value, parse](const std::string& text) { value = parse(text); }, help);
}

/// Adds an option that names an enumerator.
template <class Enum>
void add_word(CLI::App& app, const std::string& name, auto& value, const std::string& help) {
  const auto parse = [=](std::string_view word) { return from_string<Enum>(name.substr(2), word); };
  add_parsed(app, name, value, parse, help)->type_name("NAME");
}

DType parse_product_dtype(std::string_view word) {
  const Facts facts{find_operation("matmul")};
  return static_cast<DType>(find_word("type", word, facts.info("dtype").words));
}

/// Adds an option that may be repeated, and calls `take` for each use.
CLI::Option* add_repeated(CLI::App& app, const std::string& name,
                          const std::function<void(const std::string&)>& take,
                          const std::string& help) {
  return app.add_option_function<std::string>(name, take, help)->trigger_on_parse();
}

template <class Number>
CLI::Option* add_number(CLI::App& app, const std::string& name, auto& value, Number min, Number max,
                        const std::string& help) {
  const auto parse = [=](const std::string& text) {
    Number number{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + text.starts_with('+'), end, number);
    if (error != std::errc{} || stop != end || !(min <= number && number <= max)) {
      const bool bounded = max < std::numeric_limits<Number>::max();
      refuse("{} takes a number{}, not {}", name,
             bounded ? fmt::format(" from {} to {}", min, max) : "", excerpt(text));
    }
    return number;
  };
  return add_parsed(app, name, value, parse, help)->type_name("NUMBER");
}

constexpr const char* dtype_help = "A type that the operation takes, such as f32 or f16";
constexpr const char* out_dtype_help =
    "The result's type (default: the input's; bf16 for e4m3, i32 for i8)";
constexpr const char* precision_help =
    "What f32 products permit: full (the default), tf32 or split";

void add_once(Parameters& entries, std::string_view flag, const std::string& key,
              const std::string& value) {
  if (!entries.emplace(key, value).second) refuse("{} {} is given twice", flag, excerpt(key));
}

/// Adds an option that may be repeated, and takes KEY=VALUE.
CLI::Option* add_entries(CLI::App& app, const std::string& name, Parameters& entries,
                         const std::string& help) {
  const auto take = [&entries, name](const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) refuse("{} takes KEY=VALUE, not {}", name, excerpt(text));
    add_once(entries, name, text.substr(0, equals), text.substr(equals + 1));
  };
  return add_repeated(app, name, take, help)->type_name("KEY=VALUE");
}

void add_fact_flags(CLI::App& app, FactFlags& flags, std::string_view default_dtype) {
  app.add_option("--op", flags.operation, "The operation (default: matmul)")->type_name("NAME");
  add_entries(app, "--fact", flags.values, "Set one of the operation's facts; may be repeated");
  const auto add_fact = [&](const char* flag, const char* fact, const std::string& help) {
    const auto take = [&flags, fact](const std::string& text) {
      add_once(flags.values, "the fact", fact, text);
    };
    return app.add_option_function<std::string>(flag, take, help)->type_name("NAME");
  };
  add_fact("--dtype", "dtype", fmt::format("{} (default: {})", dtype_help, default_dtype));
  add_fact("--out-dtype", "out_dtype", out_dtype_help);
  add_fact("--precision", "precision", precision_help);
  add_fact("--layout", "layout",
           "NN (the default), NT, TN or TT: A, then B, stored by rows (N) or by columns (T)");
}

/// Returns `--param`.
CLI::Option* add_kernel_flags(
    CLI::App& app, KernelRequest& flags,
    const std::string& help = "Use this kernel, whatever the config's rules say") {
  app.add_option("--kernel", flags.kernel, help)->type_name("NAME");
  return add_entries(app, "--param", flags.params, "Fix a kernel's parameter; may be repeated");
}

void add_shape_list_flags(CLI::App& app, ShapeListFlags& flags) {
  CLI::Option* const file =
      app.add_option("shapes", flags.file,
                     "A column for each fact; for matmul m, n, k, and optionally batch, layout, "
                     "dtype, suite")
          ->type_name("SHAPES.csv");
  add_repeated(
      app, "--shape", [&flags](const std::string& text) { flags.shapes.push_back(text); },
      "The operation's sizes, in place of a list; may be repeated")
      ->type_name("[BATCHx]MxNxK");
  add_repeated(
      app, "--suite", [&flags](const std::string& name) { flags.suites.push_back(name); },
      "Only the rows of this suite; may be repeated")
      ->type_name("NAME")
      ->needs(file);
  add_fact_flags(app, flags.facts, "the dtype column, else bf16");
}

void add_bench_flags(CLI::App& app, BenchFlags& flags) {
  add_shape_list_flags(app, flags.shapes);
  add_kernel_flags(app, flags.choice);
  app.add_option("--peer", flags.peer, "Also time cublas, ggml-vulkan or openblas")
      ->type_name("NAME");
  add_number<std::uint64_t>(
      app, "--variants", flags.variants, 1, 1000,
      "Time this many variants of each shape: the chosen one, then the cheapest");
  add_number(app, "--seconds", flags.seconds, 0.0, 3600.0,
             "Time each side of each shape for this long (default: 0.05; 0.005 with --variants)");
  add_number<std::uint64_t>(
      app, "--chain", flags.chain, 2, 10000,
      "Time a chain of this many products, each of which takes the last D as A");
  app.add_flag("--no-graph", flags.no_graph, "Issue the products call by call, and not as a graph");
  app.add_flag("--host-time", flags.host_time, "Also measure what a call costs the host");
  app.add_option("--csv", flags.csv, "Write a row for each result")->type_name("FILE");
  app.add_option("--plot", flags.plot, "Draw the results")->type_name("FILE.svg");
}

void add_output(CLI::App& app, std::string& file, const std::string& type_name) {
  app.add_option("-o,--output", file, "The file to write")->type_name(type_name)->required();
}

void add_matmul_flags(CLI::App& app, MatmulFlags& flags) {
  constexpr double huge = std::numeric_limits<double>::max();
  app.add_option("a", flags.a, "The left operand")->type_name("A.npy")->required();
  app.add_option("b", flags.b, "The right operand")->type_name("B.npy")->required();
  add_output(app, flags.output, "D.npy");
  app.add_flag("--transpose-a", flags.transpose_a, "Swap the last two axes of A");
  app.add_flag("--transpose-b", flags.transpose_b, "Swap the last two axes of B");
  add_number(app, "--alpha", flags.alpha, -huge, huge, "The product's factor (default: 1)");
  app.add_option("--c", flags.c, "Add this, times beta")->type_name("C.npy");
  add_number(app, "--beta", flags.beta, -huge, huge, "C's factor (default: 1 where there is a C)");
  app.add_option("--bias", flags.bias, "Add this; it broadcasts to D")->type_name("BIAS.npy");
  add_word<Activation>(app, "--activation", flags.activation,
                       "none (the default), relu, gelu, gelu_tanh or silu");
  add_parsed(app, "--dtype", flags.dtype, parse_product_dtype,
             fmt::format("{} (default: the files' type)", dtype_help))
      ->type_name("TYPE");
  add_parsed(app, "--out-dtype", flags.out_dtype, parse_product_dtype, out_dtype_help)
      ->type_name("TYPE");
  add_word<Precision>(app, "--precision", flags.precision, precision_help);
  add_kernel_flags(app, flags.choice);
  app.add_flag("--check", flags.check, "Compare the result with f64 on the host");
}

void add_kernels_flags(CLI::App& app, KernelsFlags& flags) {
  CLI::Option* const shape =
      app.add_option("--shape", flags.shape,
                     "Say which kernel a problem of these sizes gets, and why")
          ->type_name("[BATCHx]MxNxK");
  add_fact_flags(app, flags.facts, "bf16");
  add_kernel_flags(app, flags.choice);
  for (const char* name :
       {"--fact", "--layout", "--dtype", "--out-dtype", "--precision", "--kernel"}) {
    app.get_option(name)->needs(shape);
  }
}

void add_tune_flags(CLI::App& app, TuneFlags& flags) {
  add_shape_list_flags(app, flags.shapes);
  add_output(app, flags.output, "TUNED.yaml");
}

void add_replay_flags(CLI::App& app, ReplayFlags& flags) {
  app.add_option("trace", flags.trace, "Columns id, lower, upper and size")
      ->type_name("TRACE.csv")
      ->required();
  add_word<MemoryPoolsPreset>(app, "--pools", flags.pools,
                              "elastic, sub_slices or exclusive_pages (default: the config's)");
  add_parsed(app, "--limit", flags.limit, std::identity{},
             "The most memory to reserve, such as 6GiB or 80% (default: the config's)")
      ->type_name("SIZE");
  app.add_option("--peer", flags.peer, "Also run the trace on cuda-async")->type_name("NAME");
  app.add_option("--placements", flags.placements, "Write id,page,offset for each buffer")
      ->type_name("FILE");
  app.add_option("--plot", flags.plot, "Draw bytes and addresses over time")->type_name("FILE.svg");
}

void add_conform_flags(CLI::App& app, ConformFlags& flags) {
  app.add_option("plugin", flags.plugin, "BACKEND[:INDEX] or a file (default: the best device)")
      ->type_name("PLUGIN");
  add_repeated(
      app, "--case", [&flags](const std::string& name) { flags.cases.push_back(name); },
      "Only this case or group, such as fence or matmul.f16; may be repeated")
      ->type_name("NAME");
  app.add_flag("--list", flags.list, "Name the cases and their rules, and run none");
  app.add_flag("--all-variants", flags.all_variants, "Every matmul variant, and not a sample");
  add_number<std::uint32_t>(app, "--seed", flags.seed, 0, 1'000'000'000,
                            "Draw another sample (default: 1)");
  add_kernel_flags(app, flags.choice, "Only this kernel's variants")->needs("--kernel");
  add_number<std::uint64_t>(
      app, "--jobs", flags.jobs, 1, 64,
      "Run so many cases at once, each job with the device open (default: 1)");
  add_number(app, "--timeout", flags.timeout, 0.1, 86400.0,
             "So many seconds without progress are a hang (default: 60)");
}

void add_config_flags(CLI::App& app, std::string& file) {
  app.add_option("file", file, "By default, the file that other subcommands would read")
      ->type_name("FILE");
}

/// Adds subcommands that share the common flags and an exit status.
class Subcommands {
 public:
  template <class Flags>
  void add(CLI::App& parent, const std::string& name, const std::string& help,
           void (*add_flags)(CLI::App&, Flags&), int (*run)(const CommonFlags&, const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    CLI::App& command = *parent.add_subcommand(name, help);
    add_flags(command, *flags);
    command.callback([=, this] { status = run(common, *flags); });
  }

  CommonFlags common;
  int status = exit_done;
};

/// An unset shell variable leaves one, which would pass for a flag that was not given.
void refuse_empty_arguments(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    const std::string_view word = argv[index];
    if (word.empty()) refuse("the argument after {} is empty", excerpt(argv[index - 1]));
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      refuse("the value after {} is empty", excerpt(word));
    }
  }
}

/// The next file to be opened would take a closed stream's number, and get its text. Losing the
/// result is a failed write, and losing the messages is not.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int run(int argc, char** argv) {
  occupy_closed_streams();
  refuse_empty_arguments(argc, argv);
  CLI::App app("Lists devices, multiplies matrices and measures cubedock.", "cubedock");
  app.set_version_flag("--version", std::string{version()});
  app.require_subcommand(0, 1);
  app.footer("Exit status: 0 done, 1 failed, 2 wrong usage or input.");

  Subcommands commands;
  CommonFlags& common = commands.common;
  common.program = argv[0];
  app.fallthrough();
  app.add_option("--config", common.config,
                 "Settings (default: $CUBEDOCK_CONFIG, else ~/.config/cubedock/config.yaml)")
      ->type_name("FILE");
  app.add_option("--device", common.device, "Such as cuda or vulkan:1 (default: the best)")
      ->type_name("BACKEND[:INDEX]");
  app.add_flag("--json", common.json, "Print the result as JSON");

  app.add_subcommand("devices", "List the devices, and why each plugin did or did not load")
      ->callback([&] { commands.status = run_devices(common); });
  commands.add(app, "matmul", "D = activation(alpha A B + beta C + bias), on .npy files",
               add_matmul_flags, run_matmul);
  commands.add(app, "kernels", "List the kernels, or explain the choice for one problem",
               add_kernels_flags, run_kernels);
  commands.add(app, "bench", "Check, then time, each shape of a list", add_bench_flags, run_bench);
  commands.add(app, "tune", "Write each shape's fastest kernel as a rule", add_tune_flags,
               run_tune);
  commands.add(app, "replay", "Run an allocation trace through the pools", add_replay_flags,
               run_replay);
  commands.add(app, "conform", "Run the conformance suite on a backend or a plugin file",
               add_conform_flags, run_conform);
  CLI::App& config =
      *app.add_subcommand("config", "Check or show settings")->require_subcommand(0, 1);
  commands.add(config, "check", "Validate a file; with --device, against its plugin too",
               add_config_flags, run_config_check);
  commands.add(config, "show", "Print the effective settings", add_config_flags, run_config_show);

  try {
    app.parse(argc, argv);
    // Checked last, so that a mistyped subcommand is named instead.
    if ((config.parsed() ? config : app).get_subcommands().empty())
      throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    commands.status = app.exit(error) == 0 ? exit_done : exit_wrong_input;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::runtime_error("cannot write to standard output");
  return commands.status;
}

int exit_status_of(ErrorCode code) {
  const bool wrong_input = code == ErrorCode::InvalidArgument || code == ErrorCode::InvalidConfig ||
                           code == ErrorCode::Unsupported;
  return wrong_input ? exit_wrong_input : exit_failed;
}

}  // namespace
}  // namespace cubedock::tool

int main(int argc, char** argv) {
  try {
    return cubedock::tool::run(argc, argv);
  } catch (const cubedock::Error& error) {
    std::fprintf(stderr, "cubedock: %s\n", error.what());
    return cubedock::tool::exit_status_of(error.code());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cubedock: %s\n", error.what());
    return cubedock::tool::exit_failed;
  }
}
