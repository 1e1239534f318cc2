#include "commands/commands.hpp"
#include "io/files_in_use.hpp"
#include "io/json.hpp"
#include "io/npy.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"
#include "matmul/check.hpp"
#include "peers/support.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <utility>

namespace cubedock::tool {
namespace {

/// A first run quicker than this is mostly the loading of its kernel, so a second is timed.
constexpr double rerun_below_seconds = 0.25;

/// NumPy's short names count bytes, so its "i8" is not ours.
std::string integer_name(const std::string& type) {
  if (type == "b1") return "bool";
  return fmt::format("{}int{}", type[0] == 'u' ? "u" : "", 8 * (type[1] - '0'));
}

/// The files' own type; of two float types, the wider.
DType common_dtype(const NpyArray& a, const NpyArray& b) {
  for (const NpyArray* array : {&a, &b}) {
    if (const auto dtype = array->dtype(); dtype && (is_float(*dtype) || dtype == DType::I8))
      continue;
    refuse("{} holds {}, which matmul does not take; convert it with --dtype", array->file,
           integer_name(array->type));
  }
  return size_of(*a.dtype()) >= size_of(*b.dtype()) ? *a.dtype() : *b.dtype();
}

/// An array in Fortran order stays so, as a view with its axes reversed.
Tensor upload(const Stream& stream, const NpyArray& array, DType dtype) {
  Shape stored = array.shape;
  std::vector<std::size_t> axes(stored.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (array.fortran_order) {
    std::ranges::reverse(stored);
    std::ranges::reverse(axes);
  }
  const Tensor tensor = stream.allocate(dtype, stored);
  if (array.dtype() == dtype) {
    stream.upload_into(tensor, array.data);
  } else {
    stream.upload_into(tensor, array.converted(dtype));
  }
  return tensor.permuted(axes);
}

MatmulFiles read_files(const MatmulFlags& flags) {
  const auto read_optional = [](const std::string& file) {
    return file.empty() ? std::nullopt : std::optional{read_npy(file)};
  };
  return {read_npy(flags.a),         read_npy(flags.b), read_optional(flags.c),
          read_optional(flags.bias), flags.transpose_a, flags.transpose_b};
}

struct Operands {
  Tensor a, b;
  MatmulOptions options;
};

Operands upload_operands(const Stream& stream, const MatmulFiles& files, DType dtype,
                         const MatmulFlags& flags) {
  // The product of two vectors has the type of any other.
  const TensorLayout vector{dtype, {1}};
  const DType out_dtype = product_layout(vector, vector, {.out_dtype = flags.out_dtype}).dtype;

  const auto upload_optional = [&](const std::optional<NpyArray>& array) {
    return array ? upload(stream, *array, out_dtype) : Tensor{};
  };
  Operands operands{.a = upload(stream, files.a, dtype),
                    .b = upload(stream, files.b, dtype),
                    .options = {.alpha = flags.alpha,
                                .beta = flags.beta,
                                .c = upload_optional(files.c),
                                .bias = upload_optional(files.bias),
                                .activation = flags.activation,
                                .out_dtype = out_dtype,
                                .precision = flags.precision,
                                .kernel = flags.choice.kernel,
                                .params = flags.choice.params}};
  if (flags.transpose_a) operands.a = operands.a.transposed();
  if (flags.transpose_b) operands.b = operands.b.transposed();
  stream.synchronize();
  return operands;
}

}  // namespace

int run_matmul(const CommonFlags& common, const MatmulFlags& flags) {
  const Runtime runtime{common.load_config()};
  check_files(runtime,
              {.inputs = {flags.a, flags.b, flags.c, flags.bias}, .outputs = {flags.output}});
  Progress progress(4);

  // A bad file need not wait for a driver to start.
  progress.show(0, "reading");
  MatmulFiles files = read_files(flags);
  const DType dtype = flags.dtype ? *flags.dtype : common_dtype(files.a, files.b);
  progress.erase();
  const Device device = common.open_device(runtime);
  const Stream stream = device.create_stream();
  progress.show(0, "uploading");
  const Operands operands = upload_operands(stream, files, dtype, flags);
  if (!flags.check) files = {};
  const auto& [a, b, options] = operands;

  progress.show(1, "multiplying");
  Tensor d;
  const auto multiply = [&] {
    d = {};
    d = matmul(stream, operands.a, operands.b, operands.options);
    stream.synchronize();
  };
  double seconds = seconds_to_run(multiply);
  if (seconds < rerun_below_seconds) seconds = seconds_to_run(multiply);
  const MatmulSelection selection =
      explain_matmul(device, d.layout(), a.layout(), b.layout(), options);

  progress.show(2, "checking");
  std::optional<CheckResult> check;
  if (flags.check) check = check_product(stream, d, a, b, options, files);
  files = {};

  progress.show(3, "writing");
  std::vector<std::byte> bytes(d.element_count() * size_of(d.dtype()));
  stream.download_into(bytes, d);
  write_npy(flags.output, d.dtype(), d.shape(), bytes);
  progress.erase();

  if (common.json) {
    Json document{{"device", device.id()},
                  {"kernel", selection.chosen.kernel},
                  {"params", selection.chosen.params},
                  {"reason", selection.reason},
                  {"seconds", seconds},
                  {"dtype", to_string(a.dtype())},
                  {"out_dtype", to_string(d.dtype())},
                  {"shape", d.shape()}};
    if (check) document["check"] = {{"elements", check->elements}, {"max_error", check->max_error}};
    print_json(document);
    return exit_done;
  }
  fmt::print("{}: {} [{}] in {} on {}, with {}\n", flags.output, to_string(d.dtype()),
             fmt::join(d.shape(), ", "), format_duration(seconds), device.id(),
             format_variant(selection.chosen));
  if (check) {
    fmt::print(
        "Checked {} elements against f64 on the files' values: the largest error is {:.3g}.\n",
        check->elements, check->max_error);
  }
  return exit_done;
}

}  // namespace cubedock::tool
