#include "matmul/trial.hpp"

#include "support/devices.hpp"

#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace cubedock::test {
namespace {

// After so many, a trial's failures no longer list their elements.
constexpr int detailed_failures = 4;

}  // namespace

Trial::Trial(const Device& device, const Problem& problem)
    : problem_(problem),
      operands_(problem),
      reference_(problem, operands_),
      stream_(device.create_stream()),
      a_(upload(operands_.a)),
      b_(upload(operands_.b)),
      d_(stream_.allocate(operands_.d.bytes.size()), operands_.d.layout),
      fresh_d_(upload(operands_.d)),
      options_{.alpha = problem.alpha,
               .beta = problem.beta,
               .c = problem.c_is_d ? d_ : upload(operands_.c),
               .bias = upload(operands_.bias),
               .activation = problem.activation,
               .precision = problem.precision,
               .scale_a = upload(operands_.scale_a),
               .scale_b = upload(operands_.scale_b)},
      output_(operands_.d) {}

Tensor Trial::upload(const HostTensor& tensor) const {
  if (tensor.bytes.empty()) return {};
  const Buffer buffer = stream_.allocate(tensor.bytes.size());
  stream_.upload_into(buffer, tensor.bytes);
  return {buffer, tensor.layout};
}

void Trial::run(const MatmulVariant& forced) {
  stream_.copy(bytes_of(d_.buffer()), bytes_of(fresh_d_.buffer()));
  // The pool is likely to hand this memory out as scratch, where an earlier variant's partial
  // sums would otherwise stand in for missing ones.
  if (forced.scratch_size != 0) stream_.fill(bytes_of(stream_.allocate(forced.scratch_size)), -1);
  options_.kernel = forced.kernel;
  options_.params = forced.params;
  matmul_into(stream_, d_, a_, b_, options_);
  stream_.download_into(output_.bytes, d_.buffer());
}

void Trial::check(const MatmulVariant& forced) {
  // Catch2 prints this on a crash too, and on the signal that ends a hang.
  INFO(problem_.describe() << '\n' << describe(forced));
  std::string faults;
  try {
    run(forced);
    faults = reference_.find_faults(output_);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::DeviceLost) FAIL(error.what());
    FAIL_CHECK("it threw: " << error.what());
    return;
  }
  if (faults.empty()) {
    SUCCEED();
    return;
  }
  if (++failures_ > detailed_failures) faults = faults.substr(0, faults.find('\n', 1));
  if (forced.kernel.empty())
    faults += "\non " + describe(explain(stream_.device(), problem_).chosen);
  FAIL_CHECK("wrong result:" << faults);
}

MatmulSelection explain(const Device& device, const Problem& problem) {
  const Stream stream = device.create_stream();
  const auto unfilled = [&](DType dtype, Extent extent, const Storage& storage) {
    if (extent == Extent::Absent) return Tensor{};
    const TensorLayout layout = lay_out(dtype, problem.shape(extent), storage);
    return Tensor{stream.allocate(guarded_size(layout)), layout};
  };
  const DType output = problem.output();
  return explain_matmul(device, lay_out(output, problem.shape(), problem.d),
                        lay_out(problem.dtype, problem.a_shape(), problem.a),
                        lay_out(problem.dtype, problem.b_shape(), problem.b),
                        {.alpha = problem.alpha,
                         .beta = problem.beta,
                         .c = problem.c_is_d ? unfilled(output, Extent::Full, problem.d)
                                             : unfilled(output, problem.c, problem.addends),
                         .bias = unfilled(output, problem.bias, problem.addends),
                         .activation = problem.activation,
                         .precision = problem.precision,
                         .scale_a = unfilled(DType::F32, problem.scale_a, dense),
                         .scale_b = unfilled(DType::F32, problem.scale_b, dense)});
}

void check_problem(const Device& device, const Problem& problem) {
  if (takes(device, problem.dtype)) {
    Trial{device, problem}.check();
    return;
  }
  // The rest of the test may have other types, so it goes on.
  static std::set<std::string> reported;
  const std::string reason = fmt::format("skipped: products of {}, which {} does not take",
                                         to_string(problem.dtype), device.id());
  if (reported.insert(Catch::getResultCapture().getCurrentTestName() + reason).second) WARN(reason);
  CHECK_THROWS_WITH(explain(device, {.dtype = problem.dtype}),
                    Catch::Matchers::ContainsSubstring("does not support"));
}

std::vector<DType> input_types(const Device& device) {
  std::vector<DType> dtypes;
  for (const DType dtype : all_dtypes) {
    if (takes(device, dtype)) dtypes.push_back(dtype);
  }
  return dtypes;
}

bool takes(const Device& device, DType dtype) {
  return std::ranges::any_of(device.matmul_kernels(), [&](const MatmulKernelInfo& kernel) {
    return std::ranges::count(kernel.dtypes, dtype) != 0;
  });
}

bool is_wanted(const std::string& kernel) {
  const std::vector<std::string> wanted = environment_list("CUBEDOCK_TEST_KERNELS");
  return wanted.empty() || std::ranges::count(wanted, kernel) != 0;
}

std::vector<MatmulVariant> first_of_each_kernel(const std::vector<MatmulVariant>& variants) {
  std::vector<MatmulVariant> firsts;
  for (const MatmulVariant& variant : variants) {
    const bool is_first = std::ranges::count(firsts, variant.kernel, &MatmulVariant::kernel) == 0;
    if (is_first && is_wanted(variant.kernel)) firsts.push_back(variant);
  }
  return firsts;
}

std::string describe(const MatmulVariant& variant) {
  if (variant.kernel.empty()) return "the chosen kernel";
  std::string text = "kernel " + variant.kernel;
  for (const auto& [name, value] : variant.params) text += fmt::format(" {}={}", name, value);
  return text;
}

Tensor bytes_of(const Buffer& buffer) { return {buffer, {DType::I8, {buffer.size()}}}; }

}  // namespace cubedock::test
