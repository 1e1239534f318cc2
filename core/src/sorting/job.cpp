#include "sorting/job.hpp"

#include "sorting/methods.hpp"

namespace cubedock::sorting {

DType carrier_of(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::U8;
    case 2: return DType::BF16;
    case 4: return DType::I32;
    default: return DType::I64;
  }
}

detail::View Job::shape(std::uint64_t extent) const {
  detail::View whole = rows;
  whole.insert_axis(rows.rank);
  whole.shape[rows.rank] = extent;
  return whole;
}

std::vector<Method> methods_for(const Job& job, const detail::StepList& before) {
  std::vector<Method> methods = by_network(job, before);
  for (const auto others : {by_radix, by_selection}) {
    std::ranges::move(others(job, before), std::back_inserter(methods));
  }
  return methods;
}

detail::StepList quickest_of(const std::vector<Method>& methods) {
  const auto seconds = [](const Method& method) { return method.steps.seconds(); };
  return std::ranges::min_element(methods, {}, seconds)->steps;
}

}  // namespace cubedock::sorting
