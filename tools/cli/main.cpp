// The command line's grammar. This is the only file that sees CLI11, which is slow to compile.
#include "commands/commands.hpp"
#include "io/text.hpp"

#include <CLI/CLI.hpp>

#include <charconv>
#include <functional>

namespace cubedock::tool {
namespace {

/// Adds an option whose text `parse` turns into the value.
template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, Value& value, Parse parse,
                        const std::string& help) {
  return app.add_option_function<std::string>(
      name, [&value, parse](const std::string& text) { value = parse(text); }, help);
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
      refuse("{} takes a number from {} to {}, not {}", name, min, max, excerpt(text));
    }
    return number;
  };
  return add_parsed(app, name, value, parse, help)->type_name("NUMBER");
}

void add_type_flags(CLI::App& app, TypeFlags& flags, std::string_view default_dtype) {
  add_parsed(app, "--dtype", flags.dtype, parse_dtype,
             fmt::format("f32, f16, bf16, f64, e4m3 or i8 (default: {})", default_dtype))
      ->type_name("TYPE");
  add_parsed(app, "--out-dtype", flags.out_dtype, parse_dtype,
             "The result's type (default: the input's; bf16 for e4m3, i32 for i8)")
      ->type_name("TYPE");
  add_parsed(
      app, "--precision", flags.precision,
      [](std::string_view word) { return parse_word("precision", word, Precision::Split); },
      "What f32 products permit: full (the default), tf32 or split")
      ->type_name("NAME");
}

void add_kernel_flags(CLI::App& app, KernelFlags& flags) {
  CLI::Option* const kernel =
      app.add_option("--kernel", flags.kernel, "Use this kernel")->type_name("NAME");
  const auto take = [&flags](const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) refuse("--param takes KEY=VALUE, not {}", excerpt(text));
    if (!flags.params.emplace(text.substr(0, equals), text.substr(equals + 1)).second) {
      refuse("--param {} is given twice", excerpt(text.substr(0, equals)));
    }
  };
  add_repeated(app, "--param", take, "Fix a parameter of that kernel; may be repeated")
      ->type_name("KEY=VALUE")
      ->needs(kernel);
}

void add_shape_list_flags(CLI::App& app, ShapeListFlags& flags) {
  app.add_option("shapes", flags.file,
                 "Columns m, n, k, and optionally batch, layout, dtype, suite")
      ->type_name("SHAPES.csv")
      ->required();
  add_repeated(
      app, "--suite", [&flags](const std::string& name) { flags.suites.push_back(name); },
      "Only the rows of this suite; may be repeated")
      ->type_name("NAME");
  add_type_flags(app, flags.types, "the dtype column, else bf16");
}

void add_bench_flags(CLI::App& app, BenchFlags& flags) {
  add_shape_list_flags(app, flags.shapes);
  add_kernel_flags(app, flags.choice);
  app.add_option("--peer", flags.peer, "Also time cublas, ggml-vulkan or openblas")
      ->type_name("NAME");
  add_number<std::uint64_t>(app, "--variants", flags.variants, 1, 1000,
                            "Time this many of each shape's cheapest candidates, more briefly");
  add_number(app, "--seconds", flags.seconds, 0.0, 3600.0,
             "Time each side of each shape for this long (default: 0.05)");
  app.add_flag("--host-time", flags.host_time, "Also measure what a call costs the host");
  app.add_option("--csv", flags.csv, "Write a row for each result")->type_name("FILE");
  app.add_option("--plot", flags.plot, "Draw the results")->type_name("FILE.svg");
}

int run(int argc, char** argv) {
  CLI::App app("Lists devices, multiplies matrices and measures cubedock.", "cubedock");
  app.set_version_flag("--version", std::string{version()});
  app.require_subcommand(1);

  CommonFlags common;
  int status = exit_done;
  const auto add_command = [&](CLI::App& parent, const std::string& name, const std::string& help,
                               const std::function<int()>& command) -> CLI::App& {
    CLI::App& child = *parent.add_subcommand(name, help);
    child.callback([&status, command] { status = command(); });
    return child;
  };
  app.fallthrough();
  app.add_option("--config", common.config, "Settings (default: CUBEDOCK_CONFIG, else the user's)")
      ->type_name("FILE");
  app.add_option("--device", common.device, "Such as cuda or vulkan:1 (default: the best)")
      ->type_name("BACKEND[:INDEX]");
  app.add_flag("--json", common.json, "Print the result as JSON");
  app.footer("Every subcommand takes --config FILE, --device BACKEND[:INDEX] and --json.");

  add_command(app, "devices", "List the devices, and why each plugin did or did not load",
              [&] { return run_devices(common); });
  BenchFlags bench;
  add_bench_flags(add_command(app, "bench", "Check, then time, each shape of a list",
                              [&] { return run_bench(common, bench); }),
                  bench);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_wrong_input;
  }
  return status;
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
    fmt::print(stderr, "cubedock: {}\n", error.what());
    return cubedock::tool::exit_status_of(error.code());
  } catch (const std::exception& error) {
    fmt::print(stderr, "cubedock: {}\n", error.what());
    return cubedock::tool::exit_failed;
  }
}
