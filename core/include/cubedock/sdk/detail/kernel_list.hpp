// A device's kernels for one operation, behind the slots that all operations have. Private to the
// SDK.
#pragma once

#include <cubedock/sdk/detail/abi.hpp>
#include <cubedock/sdk/matmul.hpp>
#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::sdk::detail {

/// Keeps the variants that agree with `fixed`, or says which value none of them has.
inline void keep_matching(std::vector<MatmulVariant>& variants, const Parameters& fixed) {
  std::vector<std::string> matched;
  for (const auto& [name, value] : fixed) {
    std::vector<std::string> offered;
    std::erase_if(variants, [&, &name = name, &value = value](MatmulVariant& variant) {
      const std::string& own = variant.params[name];
      if (std::ranges::find(offered, own) == offered.end()) offered.push_back(own);
      return own != value;
    });
    if (variants.empty()) {
      refuse(name + " cannot be " + value + " for this problem" +
             (matched.empty() ? "" : " with " + join(matched)) + "; it may be " + join(offered));
    }
    matched.push_back(std::string{name}.append(" = ").append(value));
  }
}

using AddVariant = void (*)(void* context, const cubedock_matmul_variant* variant);

template <class Kernel>
class KernelList : public Object {
 public:
  explicit KernelList(std::vector<std::shared_ptr<Kernel>> kernels) {
    for (auto& kernel : kernels) listed_.emplace_back(std::move(kernel));
  }

  [[nodiscard]] bool empty() const { return listed_.empty(); }

  [[nodiscard]] const cubedock_matmul_kernel* exported(std::uint64_t index) const {
    return index < listed_.size() ? &listed_[index].exported : nullptr;
  }

  template <class Problem>
  void list_variants(const Problem& problem, DType dtype, const cubedock_matmul_variant* request,
                     AddVariant add, void* context) const {
    const auto report = [&](const Listed& listed, const Parameters& fixed) {
      if (std::ranges::find(listed.info.dtypes, dtype) == listed.info.dtypes.end()) {
        refuse("it does not take " + std::string{to_string(dtype)});
      }
      std::vector<MatmulVariant> variants = listed.kernel->variants(problem, fixed);
      if (variants.empty()) refuse("it has no variant for this problem");
      keep_matching(variants, fixed);
      for (const MatmulVariant& variant : variants) {
        const auto parameters = to_abi(variant.params);
        const cubedock_matmul_variant abi{
            sizeof abi,        listed.exported.name,      parameters.data(),
            parameters.size(), variant.estimated_seconds, variant.scratch_size};
        add(context, &abi);
      }
    };
    if (request != nullptr) {
      const auto wanted = current(request);
      report(find(wanted.kernel), from_abi(wanted.params, wanted.param_count));
      return;
    }
    std::vector<std::string> reasons;
    for (const Listed& listed : listed_) {
      try {
        report(listed, {});
      } catch (const Error& refusal) {
        if (refusal.code() != ErrorCode::Unsupported) throw;
        reasons.push_back(listed.info.name + ": " + refusal.what());
      }
    }
    if (reasons.size() == listed_.size()) refuse(join(reasons, "; "));
  }

  template <class Problem>
  [[nodiscard]] auto create_plan(const Problem& problem,
                                 const cubedock_matmul_variant* given) const {
    const auto variant = current(given);
    return find(variant.kernel)
        .kernel->create_plan(problem, from_abi(variant.params, variant.param_count));
  }

 private:
  /// A kernel, with its description in the ABI's form.
  struct Listed : Object {
    explicit Listed(std::shared_ptr<Kernel> own)
        : kernel(std::move(own)),
          info(kernel->info()),
          parameters(to_abi(info.params)),
          exported{sizeof exported,   info.name.c_str(), info.description.c_str(), 0,
                   parameters.data(), parameters.size()} {
      for (const DType dtype : info.dtypes) {
        exported.input_dtypes |= 1ULL << static_cast<unsigned>(dtype);
      }
    }

    std::shared_ptr<Kernel> kernel;
    MatmulKernelInfo info;
    std::vector<cubedock_parameter> parameters;
    cubedock_matmul_kernel exported;
  };

  [[nodiscard]] const Listed& find(const std::string& name) const {
    for (const Listed& listed : listed_) {
      if (listed.info.name == name) return listed;
    }
    throw Error(ErrorCode::InvalidArgument, "unknown kernel '" + name + "'");
  }

  std::deque<Listed> listed_;
};

}  // namespace cubedock::sdk::detail
