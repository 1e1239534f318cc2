// The problems of the reference library, in the form of the matmul extension.
#pragma once

#include "matmul/reference.hpp"
#include "objects.hpp"

#include <array>
#include <string>
#include <vector>

namespace cubedock::conform {

using Plan = Owned<cubedock_matmul_plan>;

struct Variant {
  std::string kernel{};
  Parameters params{};
  double estimated_seconds = 0;
  std::uint64_t scratch_size = 0;

  [[nodiscard]] std::string describe() const;
};

using Variants = std::vector<Variant>;

/// The problem has at most one batch axis. As the host does, this transposes a column-major D.
[[nodiscard]] cubedock_matmul_problem to_abi(const Problem& problem);

/// For a report: just what the plugin is handed. The first line has the types and the extents.
[[nodiscard]] std::string describe(const cubedock_matmul_problem& problem,
                                   const std::optional<cubedock_matmul_arguments>& arguments = {});

[[nodiscard]] std::vector<cubedock_matmul_kernel> list_kernels(const Subject& subject);
[[nodiscard]] bool takes(const cubedock_matmul_kernel& kernel, DType dtype);
/// Throws a `Refusal` if the sample names a kernel or a parameter that the device lacks.
void check_sample(const Subject& subject);
/// Those that the sample's kernels list.
[[nodiscard]] std::vector<DType> input_types(const Subject& subject);
/// f16 if possible, which tends to have the most kernels. Throws `Skip` where there is none.
[[nodiscard]] DType ordinary_type(const Subject& subject);

/// A variant in the ABI's form, or null for one with no kernel. It points into the variant.
class AbiVariant {
 public:
  AbiVariant(const Subject& subject, const Variant& variant);

  operator const cubedock_matmul_variant*() const {  // NOLINT(google-explicit-constructor)
    return is_none_ ? nullptr : static_cast<const cubedock_matmul_variant*>(abi_);
  }

 private:
  std::vector<cubedock_parameter> parameters_;
  Sized<cubedock_matmul_variant> abi_;
  bool is_none_;
};

/// What a plugin's `variants` is given, with `Variants` as its context.
void add_variant(void* context, const cubedock_matmul_variant* given);
/// Leaves one variant of each kernel.
[[nodiscard]] Variants draw_one_of_each(Variants variants, std::uint64_t seed);

/// A request with no kernel is none.
[[nodiscard]] Outcome list_variants(const Subject& subject, const cubedock_matmul_problem& problem,
                                    const Variant& request, Variants& variants);
/// None where the plugin declines the problem.
[[nodiscard]] Variants variants_of(const Subject& subject, const cubedock_matmul_problem& problem,
                                   const Variant& request);
/// Of those that the sample allows, drawn by its seed.
[[nodiscard]] Variants one_of_each_kernel(const Subject& subject,
                                          const cubedock_matmul_problem& problem);
/// All that the sample allows, or one of each kernel.
[[nodiscard]] Variants sampled_variants(const Subject& subject, const Problem& problem);
/// A software device takes a second over each variant.
[[nodiscard]] bool wants_little(const Subject& subject);

[[nodiscard]] Plan create_plan(const Subject& subject, const cubedock_matmul_problem& problem,
                               const Variant& variant);

/// A problem with its operands on the device, and a stream of its own.
class Product {
 public:
  Product(const Subject& subject, const Problem& problem);
  Product(const Subject& subject, const Problem& problem, Operands operands);

  /// Puts back D as it was at first, and fills the variant's scratch memory with NaN.
  void prepare(const Variant& variant);
  [[nodiscard]] cubedock_matmul_arguments arguments() const;
  /// What `issue` hands the plugin.
  [[nodiscard]] std::string describe() const;
  void issue(cubedock_stream* on, cubedock_matmul_plan* plan) const;
  /// Waits for the stream, and gives D's buffer.
  [[nodiscard]] const HostTensor& read();
  /// Reads, and says what is wrong. Empty if nothing is.
  [[nodiscard]] std::string find_faults();
  void expect_right();
  void expect_inputs_unchanged();

  Stream stream;

 private:
  [[nodiscard]] std::string guess_cause() const;

  const Subject& subject_;
  Problem problem_;
  Operands operands_;
  Reference reference_;
  std::array<Memory, 7> memory_;
  Memory fresh_d_, scratch_, fresh_scratch_;
  std::uint64_t scratch_size_ = 0;
  HostTensor output_;
};

}  // namespace cubedock::conform
