// The kernels' results: variants on the families of problems, against the reference.
#include "cases/cases.hpp"
#include "cases/product.hpp"
#include "matmul/families.hpp"

#include <algorithm>
#include <deque>

namespace cubedock::conform {
namespace {

constexpr auto result_rule =
    "D = activation(alpha * scale_a * scale_b * (A x B) + beta * C + bias), and nothing else is "
    "written.";

/// What the families read of a device.
DeviceInfo scale_of(const Subject& subject) {
  return {.kind = DeviceKind{subject.info.kind},
          .multiprocessor_count = subject.info.multiprocessor_count};
}

/// Runs to make. Plans and references are slow to build, so threads share that out first.
class Trials {
 public:
  explicit Trials(const Subject& subject) : subject_(subject) {}

  void add(const Problem& problem, const Variants& variants) {
    if (!variants.empty()) trials_.push_back({problem, variants});
  }
  [[nodiscard]] bool empty() const { return trials_.empty(); }

  void run() {
    build();
    std::string faults;
    std::size_t count = 0, wrong = 0;
    for (Trial& trial : trials_) {
      for (std::size_t i = 0; i < trial.variants.size(); ++i, ++count) {
        trial.product->prepare(trial.variants[i]);
        const std::string run = trial.variants[i].describe() + " on " + trial.product->describe();
        subject_.note("{}", run);
        trial.product->issue(trial.product->stream, trial.plans[i]);
        const std::string found = trial.product->find_faults();
        if (found.empty()) continue;
        // The first is told in full, and a few more by the first lines of both parts.
        if (wrong++ == 0) faults += fmt::format("\n{}{}", run, found);
        if (wrong > 1 && wrong <= 8) {
          faults += fmt::format("\n{}{}", run.substr(0, run.find('\n')),
                                found.substr(0, found.find('\n', 1)));
        }
      }
      trial.product->expect_inputs_unchanged();
    }
    subject_.note("");
    require(wrong == 0, "{} of {} runs are wrong:{}", wrong, count, faults);
  }

 private:
  struct Trial {
    Problem problem;
    Variants variants;
    std::vector<Plan> plans = std::vector<Plan>(variants.size());
    std::optional<Product> product{};
  };

  void build() {
    std::vector<Action> tasks;
    for (Trial& trial : trials_) {
      tasks.emplace_back([&] { trial.product.emplace(subject_, trial.problem); });
      for (std::size_t i = 0; i < trial.variants.size(); ++i) {
        tasks.emplace_back([&, i] {
          try {
            trial.plans[i] = create_plan(subject_, to_abi(trial.problem), trial.variants[i]);
          } catch (Failure& failure) {
            failure.detail += fmt::format("\nat {} on {}", trial.variants[i].describe(),
                                          describe(to_abi(trial.problem)));
            throw;
          }
        });
      }
    }
    subject_.note("the creation of plans and operands, on several threads");
    in_parallel(tasks.size(), subject_.thread_count, [&](std::size_t i) { tasks[i](); });
  }

  const Subject& subject_;
  std::deque<Trial> trials_;
};

/// A sample deals a family's problems out among the types, so that each problem runs in one.
void check_family(const Subject& subject, const Family& family, DType dtype) {
  const std::vector<DType> dtypes = input_types(subject);
  const std::size_t place = std::ranges::find(dtypes, dtype) - dtypes.begin();
  if (place == dtypes.size()) throw Skip{fmt::format("no kernel takes {}", to_string(dtype))};

  const std::vector<Problem> problems = family.problems(dtype, scale_of(subject));
  const std::size_t hands = std::min(dtypes.size(), problems.size());
  Trials trials{subject};
  for (std::size_t i = 0; i < problems.size(); ++i) {
    const Problem& problem = problems[i];
    const bool is_dealt = (i + subject.sample.seed) % hands == place % hands;
    if (is_dealt || subject.sample.all_variants || problem.precision != Precision::Full) {
      subject.note("{}", describe(to_abi(problem)));
      Variants variants = sampled_variants(subject, problem);
      if (wants_little(subject) && variants.size() > 1) variants.resize(1);
      trials.add(problem, variants);
    }
  }
  if (trials.empty()) throw Skip{"no variant takes these problems"};
  trials.run();
}

/// Gives the kernels and types that no problem reaches.
std::string run_each_kernel(const Subject& subject) {
  const Sample& sample = subject.sample;
  Trials trials{subject};
  std::string unreached;
  for (const DType dtype : input_types(subject)) {
    std::vector<Problem> problems;
    for (const Family& family : families) {
      std::ranges::copy(family.problems(dtype, scale_of(subject)), std::back_inserter(problems));
    }
    // The least work that still has several tiles comes first.
    std::ranges::stable_sort(problems, {}, [](const Problem& problem) {
      const std::uint64_t work = element_count(problem.shape()) * problem.k;
      return std::pair{work < 1'000'000, work};
    });
    for (const cubedock_matmul_kernel& kernel : list_kernels(subject)) {
      if (!takes(kernel, dtype) || !(sample.kernel.empty() || sample.kernel == kernel.name))
        continue;
      const bool is_reached = std::ranges::any_of(problems, [&](const Problem& problem) {
        const Variants variants =
            variants_of(subject, to_abi(problem), {kernel.name, sample.params});
        if (!variants.empty()) trials.add(problem, {variants[sample.seed % variants.size()]});
        return !variants.empty();
      });
      if (!is_reached) unreached += fmt::format(", {} in {}", kernel.name, to_string(dtype));
    }
  }
  trials.run();
  return unreached;
}

void each_kernel(Subject& subject) {
  const std::string unreached = run_each_kernel(subject);
  if (!unreached.empty())
    throw Skip{"the others are right, but no problem reaches" + unreached.substr(1)};
}

void check_one(const Subject& subject, const Problem& problem) {
  Trials trials{subject};
  trials.add(problem, sampled_variants(subject, problem));
  if (trials.empty())
    throw Skip{fmt::format("no variant takes it in {}", to_string(problem.dtype))};
  trials.run();
}

void wrapping(Subject& subject) {
  check_one(
      subject,
      {.dtype = DType::I8, .m = 70, .n = 72, .k = 264, .alpha = 1e6, .values = Values::Reals});
}

/// Most devices have at most 65535 cubes along a second axis.
void many_batches(Subject& subject) {
  const std::vector<DType> dtypes = input_types(subject);
  if (dtypes.empty()) throw Skip{"no kernel takes any type"};
  if (wants_little(subject)) throw Skip{"on a software device it needs --all-variants"};
  check_one(subject, {.dtype = dtypes[0],
                      .a_batch = {65537},
                      .b_batch = {65537},
                      .m = 2,
                      .n = 3,
                      .k = 4,
                      .a = dense,
                      .b = dense,
                      .d = dense});
}

/// Some drivers end a shader's loops after 65,535 turns. A variant with the least scratch memory
/// leaves the most of K to one cube.
void long_sums(Subject& subject) {
  const Sample& sample = subject.sample;
  Trials trials{subject};
  for (const cubedock_matmul_kernel& kernel : list_kernels(subject)) {
    if (!sample.kernel.empty() && sample.kernel != kernel.name) continue;
    for (const DType dtype : plugin_dtypes) {
      if (!takes(kernel, dtype)) continue;
      const Problem problem{.dtype = dtype,
                            .out_dtype = accumulator_of(dtype),
                            .m = 4,
                            .n = 8,
                            .k = 200'000,
                            .b = by_columns,
                            .values = Values::Positive};
      const Variants variants = variants_of(subject, to_abi(problem), {kernel.name, sample.params});
      if (variants.empty()) continue;
      trials.add(problem, {std::ranges::min(variants, {}, &Variant::scratch_size)});
      if (!sample.all_variants) break;
    }
  }
  if (trials.empty()) throw Skip{"no variant takes it"};
  trials.run();
}

}  // namespace

Cases variant_cases() {
  Cases cases{{"matmul.each_kernel", result_rule, each_kernel},
              {"matmul.wrapping", "With i8, sums wrap.", wrapping},
              {"matmul.many_batches", result_rule, many_batches},
              {"matmul.long_sums", result_rule, long_sums}};
  for (const DType dtype : plugin_dtypes) {
    if (dtype == DType::I32) continue;
    for (const Family& family : families) {
      cases.push_back({fmt::format("matmul.{}.{}", to_string(dtype), family.name), result_rule,
                       [=](Subject& subject) { check_family(subject, family, dtype); }});
    }
  }
  return cases;
}

}  // namespace cubedock::conform
