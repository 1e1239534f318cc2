// The matmul extension's lists, refusals and plans.
#include "cases/commands.hpp"
#include "cases/product.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <algorithm>
#include <cmath>

namespace cubedock::conform {
namespace {

/// Sums of reals change with their order, and K is long enough to be split.
Problem ordinary_problem(DType dtype) {
  return {.dtype = dtype,
          .out_dtype = accumulator_of(dtype),
          .m = 40,
          .n = 72,
          .k = 1104,
          .b = by_columns,
          .values = Values::Reals};
}

Problem ordinary_problem(const Subject& subject) {
  return ordinary_problem(ordinary_type(subject));
}

using Check = void (*)(Subject&, const Problem&, const Variant&, Product&);

/// A case that makes `check` for each sampled variant, on a prepared product.
auto for_variants(Check check) {
  return [check](Subject& subject) {
    const Problem problem = ordinary_problem(subject);
    const Variants variants = sampled_variants(subject, problem);
    if (variants.empty()) throw Skip{"no variant takes " + describe(to_abi(problem))};
    Product product{subject, problem};
    for (const Variant& variant : variants) {
      product.prepare(variant);
      subject.note("{} on {}", variant.describe(), product.describe());
      check(subject, problem, variant, product);
    }
  };
}

void check_listed(const std::vector<cubedock_matmul_kernel>& kernels, const Variant& variant,
                  DType dtype) {
  const auto kernel = std::ranges::find(kernels, variant.kernel, &cubedock_matmul_kernel::name);
  require(kernel != kernels.end() && takes(*kernel, dtype),
          "no such kernel is listed for the type");
  const Parameters declared = sdk::detail::from_abi(kernel->params, kernel->param_count);
  require(std::ranges::equal(declared, variant.params, {}, &Parameters::value_type::first,
                             &Parameters::value_type::first),
          "its parameters are not those that the kernel lists");
  require(std::isfinite(variant.estimated_seconds) && variant.estimated_seconds >= 0,
          "its estimate is {} s", variant.estimated_seconds);
}

void lists(Subject& subject) {
  const auto kernels = list_kernels(subject);
  for (const cubedock_matmul_kernel& kernel : kernels) {
    const std::string_view name = kernel.name;
    require(std::ranges::count(kernels, name, &cubedock_matmul_kernel::name) == 1,
            "two kernels are named {}", name);
  }
  for (const DType dtype : input_types(subject)) {
    const Problem problem = ordinary_problem(dtype);
    for (const Variant& variant : variants_of(subject, to_abi(problem), {})) {
      subject.note("{} in {}", variant.describe(), to_string(dtype));
      check_listed(kernels, variant, dtype);
      const Variants exact = variants_of(subject, to_abi(problem), variant);
      require(exact.size() == 1 && exact[0].describe() == variant.describe(),
              "a request with all its parameters gave {} variants, or another one", exact.size());
    }
  }
}

void refusals(Subject& subject) {
  const auto expect_refusal = [&](const cubedock_matmul_problem& problem, const Variant& request) {
    Variants variants;
    list_variants(subject, problem, request, variants).expect_refusal();
    require(variants.empty(), "variants failed, and yet called add");
  };
  const cubedock_matmul_problem ordinary = to_abi(ordinary_problem(subject));
  subject.note("a request for no_such_kernel");
  expect_refusal(ordinary, {"no_such_kernel"});
  for (const cubedock_matmul_kernel& kernel : list_kernels(subject)) {
    for (const auto& parameter : std::span{kernel.params, kernel.param_count}) {
      const Variant request{kernel.name, {{parameter.name, "no_such_value"}}};
      subject.note("a request for {}", request.describe());
      expect_refusal(ordinary, request);
    }
    for (const DType dtype : plugin_dtypes) {
      subject.note("a request for {} in {}, which it does not list", kernel.name, to_string(dtype));
      if (!takes(kernel, dtype)) expect_refusal(to_abi(ordinary_problem(dtype)), {kernel.name});
    }
  }
  using Abi = cubedock_matmul_problem;
  for (const auto field : {&Abi::input_dtype, &Abi::output_dtype, &Abi::activation}) {
    subject.note("a problem with a type or an activation from a later version");
    cubedock_matmul_problem later = ordinary;
    later.*field = 40;
    expect_refusal(later, {});
  }
}

void same_bits(Subject& subject, const Problem& problem, const Variant& variant, Product& product) {
  const Plan plan = create_plan(subject, to_abi(problem), variant);
  product.issue(product.stream, plan);
  const Bytes first = product.read().bytes;
  for (int run = 0; run < 3; ++run) {
    product.prepare(variant);
    product.issue(product.stream, plan);
    expect_equal(product.read().bytes, first, "D on a later run");
  }
}

void shared_plan(Subject& subject, const Problem& problem, const Variant& variant, Product& first) {
  const Plan plan = create_plan(subject, to_abi(problem), variant);
  // Each stream gets other sums, so that it shows when they share partial ones.
  Operands operands{problem};
  operands.a.store(std::vector<double>(problem.m * problem.k, 1));
  Product second{subject, problem, operands};
  in_parallel(2, 2, [&](std::size_t task) {
    Product& product = task == 0 ? first : second;
    for (int round = 0; round < 4; ++round) {
      product.prepare(variant);
      for (int run = 0; run < 4; ++run) product.issue(product.stream, plan);
      product.expect_right();
    }
  });
}

void destroy_in_flight(Subject& subject, const Problem& problem, const Variant& variant,
                       Product& product) {
  Plan plan = create_plan(subject, to_abi(problem), variant);
  Backlog backlog{subject};
  backlog.queue(product.stream);
  product.issue(product.stream, plan);
  plan.reset();
  product.expect_right();
}

void graph(Subject& subject, const Problem& problem, const Variant& variant, Product& product) {
  const Bytes before = product.read().bytes;
  const auto recorded = record(subject, [&](cubedock_stream* recorder) {
    product.issue(recorder, create_plan(subject, to_abi(problem), variant));
  });
  expect_equal(product.read().bytes, before, "D after recording alone");
  for (int replay = 0; replay < 2; ++replay) {
    product.prepare(variant);
    subject.graphs.replay(product.stream, recorded);
    product.expect_right();
  }
}

void struct_sizes(Subject& subject, const Problem& problem, const Variant& variant,
                  Product& product) {
  const std::size_t count = variants_of(subject, to_abi(problem), {variant.kernel}).size();
  with_other_sizes(subject, [&] {
    require(variants_of(subject, to_abi(problem), {variant.kernel}).size() == count,
            "variants gives another answer");
    product.prepare(variant);
    product.issue(product.stream, create_plan(subject, to_abi(problem), variant));
    product.expect_right();
  });
}

void release_plan(Subject& subject, const Problem& problem, const Variant& variant,
                  Product& product) {
  product.stream.finish();
  expect_no_leak("plan", 32,
                 [&] { return create_plan(subject, to_abi(problem), variant).share(); });
}

void relu_keeps_nan(Subject& subject) {
  Problem problem = ordinary_problem(subject);
  problem.activation = Activation::Relu;
  const Variants variants = sampled_variants(subject, problem);
  if (problem.dtype == DType::I8 || variants.empty()) throw Skip{"no variant has relu for floats"};
  Operands operands{problem};
  operands.a.paint(nan_byte);
  operands.d.paint({});
  Product product{subject, problem, operands};
  for (const Variant& variant : variants) {
    product.prepare(variant);
    product.issue(product.stream, create_plan(subject, to_abi(problem), variant));
    for (const double value : product.read().load(problem.shape())) {
      require(std::isnan(value), "{} gave {} for an A of NaN", variant.describe(), value);
    }
  }
}

/// D = A x I.
std::vector<Mover> matmul_movers(const Subject& subject, std::uint64_t rows) {
  constexpr std::uint64_t width = Mover::width;
  const DType dtype = ordinary_type(subject);
  if (outputs_of(dtype).front() != dtype) throw Skip{"it needs a type that is also an output"};
  const Problem problem{
      .dtype = dtype, .m = rows, .n = width, .k = width, .a = dense, .b = by_columns, .d = dense};
  Variants variants = one_of_each_kernel(subject, to_abi(problem));
  if (variants.empty()) throw Skip{"no variant takes " + describe(to_abi(problem))};
  if (wants_little(subject)) variants.resize(1);

  std::vector<double> identity(width * width);
  for (std::uint64_t i = 0; i < width; ++i) identity[i * width + i] = 1;
  HostTensor b = Operands{problem}.b;
  b.store(identity);
  const Memory memory = Stream{subject}.upload(b.bytes);
  std::vector<Mover> all;
  for (const Variant& variant : variants) {
    const auto queue = [&subject, memory, offset = b.layout.offset,
                        plan = create_plan(subject, to_abi(problem), variant)](
                           cubedock_stream* stream, const Mover::Addresses& at) {
      const cubedock_matmul_arguments arguments{
          .alpha = 1, .a = at.from, .b = memory.at(offset), .d = at.to, .scratch = at.scratch};
      subject.matmul.run(stream, plan, subject.sized(arguments));
    };
    all.push_back({variant.describe() + " on " + describe(to_abi(problem)), queue, dtype,
                   variant.scratch_size, on_device});
  }
  return all;
}

}  // namespace

Cases matmul_cases() {
  const Cases own{
      {"matmul.lists",
       "A variant names a listed kernel and all its parameters, and a request fixes them.", lists},
      {"matmul.refusals", "variants fails with the reason where there is no such variant.",
       refusals},
      {"matmul.same_bits", "Equal inputs give equal bits.", for_variants(same_bits)},
      {"matmul.shared_plan", "Several streams may run one plan at once.",
       for_variants(shared_plan)},
      {"matmul.destroy_in_flight", "A plan may be destroyed while its runs are in flight.",
       for_variants(destroy_in_flight)},
      {"matmul.graph", "A recorder takes matmuls, and the graph outlives the plans.",
       [](Subject& subject) {
         require_graphs(subject);
         for_variants(graph)(subject);
       }},
      {"matmul.struct_sizes", rules::sizes, for_variants(struct_sizes)},
      {"matmul.release", rules::release, for_variants(release_plan)},
      {"matmul.relu_keeps_nan", "relu keeps NaN.", relu_keeps_nan},
      {"matmul.far", rules::far, check_far_matmul},
  };
  return with_command_cases(own, "matmul", matmul_movers);
}

}  // namespace cubedock::conform
