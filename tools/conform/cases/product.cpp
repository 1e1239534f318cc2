#include "cases/product.hpp"

#include "cases/cases.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <algorithm>
#include <random>

namespace cubedock::conform {
namespace {

using sdk::detail::current;

enum Operand : std::uint8_t { A, B, C, D, Bias, ScaleA, ScaleB };
constexpr std::array tensor_of{&Operands::a,    &Operands::b,       &Operands::c,      &Operands::d,
                               &Operands::bias, &Operands::scale_a, &Operands::scale_b};

cubedock_matrix matrix_of(DType dtype, const Shape& shape, const Storage& storage) {
  const TensorLayout layout = lay_out(dtype, shape, storage);
  const auto stride = [&](std::size_t from_end) {
    const std::size_t axis = shape.size() - from_end;
    return from_end <= shape.size() && shape[axis] > 1 ? layout.strides[axis] : 0;
  };
  const std::uint64_t bits = layout.offset | 16;
  return {stride(3), stride(2), stride(1), bits & (~bits + 1)};
}

bool is_transposed(const Problem& problem) {
  const cubedock_matrix d = matrix_of(problem.output(), problem.shape(), problem.d);
  return problem.m > 1 && d.column_stride > d.row_stride;
}

}  // namespace

std::string Variant::describe() const {
  std::string text = "kernel " + kernel;
  for (const auto& [name, value] : params) text += fmt::format(" {}={}", name, value);
  return text;
}

cubedock_matmul_problem to_abi(const Problem& problem) {
  const DType output = problem.output();
  const auto optional = [&](DType dtype, Extent extent, const Storage& storage) {
    return extent == Extent::Absent ? cubedock_matrix{}
                                    : matrix_of(dtype, problem.shape(extent), storage);
  };
  cubedock_matmul_problem p{.input_dtype = static_cast<std::uint32_t>(problem.dtype),
                            .output_dtype = static_cast<std::uint32_t>(output),
                            .precision = static_cast<std::uint32_t>(problem.precision),
                            .activation = static_cast<std::uint32_t>(problem.activation),
                            .batch = element_count(problem.shape()) / problem.m / problem.n,
                            .m = problem.m,
                            .n = problem.n,
                            .k = problem.k,
                            .a = matrix_of(problem.dtype, problem.a_shape(), problem.a),
                            .b = matrix_of(problem.dtype, problem.b_shape(), problem.b),
                            .d = matrix_of(output, problem.shape(), problem.d),
                            .bias = optional(output, problem.bias, problem.addends),
                            .scale_a = optional(DType::F32, problem.scale_a, dense),
                            .scale_b = optional(DType::F32, problem.scale_b, dense)};
  if (problem.beta != 0) p.c = problem.c_is_d ? p.d : optional(output, problem.c, problem.addends);
  if (!is_transposed(problem)) return p;

  std::swap(p.m, p.n);
  std::swap(p.a, p.b);
  std::swap(p.scale_a, p.scale_b);
  for (cubedock_matrix* matrix : {&p.a, &p.b, &p.c, &p.d, &p.bias, &p.scale_a, &p.scale_b}) {
    std::swap(matrix->row_stride, matrix->column_stride);
  }
  return p;
}

std::string describe(const cubedock_matmul_problem& problem,
                     const std::optional<cubedock_matmul_arguments>& arguments) {
  std::string text =
      fmt::format("{} -> {}, batch {} m {} n {} k {}, activation {}, precision {}",
                  to_string(static_cast<DType>(problem.input_dtype)),
                  to_string(static_cast<DType>(problem.output_dtype)), problem.batch, problem.m,
                  problem.n, problem.k, to_string(static_cast<Activation>(problem.activation)),
                  to_string(static_cast<Precision>(problem.precision)));
  const cubedock_matmul_arguments given = arguments.value_or(cubedock_matmul_arguments{});
  if (arguments) text += fmt::format(", alpha {} beta {}", given.alpha, given.beta);
  const auto add = [&](const char* name, const cubedock_matrix& matrix, cubedock_address address) {
    if (matrix.alignment == 0) return;
    text += fmt::format("\n  {} strides [{}, {}, {}] alignment {}", name, matrix.batch_stride,
                        matrix.row_stride, matrix.column_stride, matrix.alignment);
    if (arguments) text += fmt::format(" offset {} bytes", address.offset);
  };
  const bool c_is_d =
      arguments && given.c.memory == given.d.memory && given.c.offset == given.d.offset;
  add("A", problem.a, given.a);
  add("B", problem.b, given.b);
  add(c_is_d ? "C, which is D," : "C", problem.c, given.c);
  add("D", problem.d, given.d);
  add("bias", problem.bias, given.bias);
  add("scale_a", problem.scale_a, given.scale_a);
  add("scale_b", problem.scale_b, given.scale_b);
  return text;
}

std::vector<cubedock_matmul_kernel> list_kernels(const Subject& subject) {
  std::vector<cubedock_matmul_kernel> kernels;
  while (const auto* kernel = subject.matmul.kernel(subject.device, kernels.size())) {
    kernels.push_back(current(kernel));
    require(kernels.back().name != nullptr, "kernel {} has no name", kernels.size() - 1);
    require(kernels.size() < 10'000, "kernel does not give NULL past the last one");
  }
  return kernels;
}

bool takes(const cubedock_matmul_kernel& kernel, DType dtype) {
  return (kernel.input_dtypes >> static_cast<unsigned>(dtype) & 1) != 0;
}

void check_sample(const Subject& subject) {
  const Sample& sample = subject.sample;
  if (sample.kernel.empty()) return;
  const auto kernels =
      subject.matmul.present() ? list_kernels(subject) : std::vector<cubedock_matmul_kernel>{};
  const auto refuse = [](const std::string& what) {
    throw Refusal{ErrorCode::InvalidArgument, what + "; `cubedock kernels` lists them"};
  };
  const auto kernel = std::ranges::find(kernels, sample.kernel, &cubedock_matmul_kernel::name);
  if (kernel == kernels.end()) refuse("the device has no kernel '" + sample.kernel + "'");
  const Parameters known = sdk::detail::from_abi(kernel->params, kernel->param_count);
  for (const auto& [name, value] : sample.params) {
    if (!known.contains(name)) refuse(sample.kernel + " has no parameter '" + name + "'");
  }
}

std::vector<DType> input_types(const Subject& subject) {
  const auto kernels = list_kernels(subject);
  const std::string& wanted = subject.sample.kernel;
  std::vector<DType> dtypes;
  std::ranges::copy_if(plugin_dtypes, std::back_inserter(dtypes), [&](DType dtype) {
    return std::ranges::any_of(kernels, [&](const cubedock_matmul_kernel& kernel) {
      return takes(kernel, dtype) && (wanted.empty() || wanted == kernel.name);
    });
  });
  return dtypes;
}

DType ordinary_type(const Subject& subject) {
  const std::vector<DType> dtypes = input_types(subject);
  if (dtypes.empty()) throw Skip{"no kernel takes any type"};
  return std::ranges::count(dtypes, DType::F16) != 0 ? DType::F16 : dtypes[0];
}

AbiVariant::AbiVariant(const Subject& subject, const Variant& variant)
    : parameters_(sdk::detail::to_abi(variant.params)),
      abi_(subject.sized(cubedock_matmul_variant{
          0, variant.kernel.c_str(), parameters_.empty() ? nullptr : parameters_.data(),
          parameters_.size(), variant.estimated_seconds, variant.scratch_size})),
      is_none_(variant.kernel.empty()) {}

void add_variant(void* context, const cubedock_matmul_variant* given) {
  const cubedock_matmul_variant variant = current(given);
  static_cast<Variants*>(context)->push_back(
      {variant.kernel, sdk::detail::from_abi(variant.params, variant.param_count),
       variant.estimated_seconds, variant.scratch_size});
}

Variants draw_one_of_each(Variants variants, std::uint64_t seed) {
  std::mt19937_64 random{seed};
  Variants drawn;
  while (!variants.empty()) {
    drawn.push_back(variants[random() % variants.size()]);
    std::erase_if(variants, [&](const Variant& one) { return one.kernel == drawn.back().kernel; });
  }
  return drawn;
}

Outcome list_variants(const Subject& subject, const cubedock_matmul_problem& problem,
                      const Variant& request, Variants& variants) {
  return subject.matmul.variants.attempt(subject.device, subject.sized(problem),
                                         AbiVariant{subject, request}, &add_variant, &variants);
}

Variants variants_of(const Subject& subject, const cubedock_matmul_problem& problem,
                     const Variant& request) {
  Variants variants;
  const Outcome outcome = list_variants(subject, problem, request, variants);
  if (outcome.status == CUBEDOCK_UNSUPPORTED) return {};
  outcome.expect(CUBEDOCK_OK);
  require(!variants.empty(), "variants succeeded and gave none; it must fail with the reason");
  return variants;
}

Variants one_of_each_kernel(const Subject& subject, const cubedock_matmul_problem& problem) {
  const Sample& sample = subject.sample;
  return draw_one_of_each(variants_of(subject, problem, {sample.kernel, sample.params}),
                          sample.seed + (problem.m * 1009 + problem.n) * 1009 + problem.k +
                              (std::uint64_t{problem.input_dtype} << 40));
}

Variants sampled_variants(const Subject& subject, const Problem& problem) {
  const Sample& sample = subject.sample;
  return sample.all_variants ? variants_of(subject, to_abi(problem), {sample.kernel, sample.params})
                             : one_of_each_kernel(subject, to_abi(problem));
}

bool wants_little(const Subject& subject) {
  return subject.info.kind == CUBEDOCK_DEVICE_SOFTWARE && !subject.sample.all_variants;
}

Plan create_plan(const Subject& subject, const cubedock_matmul_problem& problem,
                 const Variant& variant) {
  return subject.matmul.create_plan.create(subject.matmul.destroy_plan, subject.device,
                                           subject.sized(problem), AbiVariant{subject, variant});
}

Product::Product(const Subject& subject, const Problem& problem)
    : Product(subject, problem, Operands{problem}) {}

Product::Product(const Subject& subject, const Problem& problem, Operands operands)
    : stream(subject),
      subject_(subject),
      problem_(problem),
      operands_(std::move(operands)),
      reference_(problem, operands_),
      fresh_d_(stream.upload(operands_.d.bytes)),
      output_(operands_.d) {
  for (std::size_t operand = 0; operand < memory_.size(); ++operand) {
    const Bytes& bytes = (operands_.*tensor_of[operand]).bytes;
    if (!bytes.empty()) memory_[operand] = stream.upload(bytes);
  }
}

void Product::prepare(const Variant& variant) {
  scratch_size_ = variant.scratch_size;
  const std::uint64_t guarded = scratch_size_ + guard_size;
  if (scratch_size_ != 0 && scratch_.size < guarded) {
    fresh_scratch_ = stream.upload(Bytes(guarded, nan_byte));
    scratch_ = {subject_, on_device, guarded};
  }
  if (scratch_size_ != 0) stream.copy(scratch_.at(), fresh_scratch_.at(), guarded);
  stream.copy(memory_[D].at(), fresh_d_.at(), fresh_d_.size);
}

cubedock_matmul_arguments Product::arguments() const {
  const auto at = [&](Operand operand) {
    return memory_[operand].at((operands_.*tensor_of[operand]).layout.offset);
  };
  const bool swaps = is_transposed(problem_);
  return {.alpha = problem_.alpha,
          .beta = problem_.beta,
          .a = at(swaps ? B : A),
          .b = at(swaps ? A : B),
          .c = problem_.beta == 0 ? cubedock_address{} : at(problem_.c_is_d ? D : C),
          .d = at(D),
          .bias = at(Bias),
          .scale_a = at(swaps ? ScaleB : ScaleA),
          .scale_b = at(swaps ? ScaleA : ScaleB),
          .scratch = scratch_size_ == 0 ? cubedock_address{} : scratch_.at()};
}

std::string Product::describe() const { return conform::describe(to_abi(problem_), arguments()); }

void Product::issue(cubedock_stream* on, cubedock_matmul_plan* plan) const {
  subject_.matmul.run(on, plan, subject_.sized(arguments()));
}

const HostTensor& Product::read() {
  output_.bytes = stream.read(memory_[D].at(), fresh_d_.size);
  return output_;
}

std::string Product::find_faults() {
  std::string faults = reference_.find_faults(read());
  if (!faults.empty()) faults += guess_cause();
  if (!faults.empty() && is_transposed(problem_)) {
    faults += "\n  these rows are the plugin's columns, since the host transposed the problem";
  }
  if (scratch_size_ != 0 &&
      stream.read(scratch_.at(scratch_size_), guard_size) != Bytes(guard_size, nan_byte)) {
    faults += fmt::format("\n  it wrote past its {} bytes of scratch memory", scratch_size_);
  }
  return faults;
}

void Product::expect_right() {
  const std::string faults = find_faults();
  require(faults.empty(), "wrong result:{}", faults);
}

void Product::expect_inputs_unchanged() {
  for (const Operand operand : {A, B, C, Bias, ScaleA, ScaleB}) {
    const Bytes& bytes = (operands_.*tensor_of[operand]).bytes;
    if (!bytes.empty()) stream.expect(memory_[operand].at(), bytes, "an input's memory");
  }
}

/// Finds a term of the formula without which the output would be right.
std::string Product::guess_cause() const {
  struct Omission {
    const char* term;
    void (*apply)(Problem&, Operands&);
  };
  const std::array<Omission, 6> omissions{{
      {"alpha", [](Problem& problem, Operands&) { problem.alpha = 1; }},
      {"beta", [](Problem& problem, Operands&) { problem.beta = problem.beta != 0 ? 1 : 0; }},
      {"beta * C", [](Problem& problem, Operands&) { problem.beta = 0; }},
      {"the bias", [](Problem&, Operands& operands) { operands.bias = {}; }},
      {"the scales",
       [](Problem&, Operands& operands) { operands.scale_a = operands.scale_b = {}; }},
      {"the activation", [](Problem& problem, Operands&) { problem.activation = {}; }},
  }};
  for (const auto& [term, apply] : omissions) {
    Problem problem = problem_;
    Operands operands = operands_;
    apply(problem, operands);
    if (Reference{problem, operands}.find_faults(output_).empty()) {
      return fmt::format("\n  it looks as if the kernel ignores {}", term);
    }
  }
  return {};
}

}  // namespace cubedock::conform
