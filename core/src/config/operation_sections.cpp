#include "config/operation_sections.hpp"

#include <cubedock/words.hpp>

#include <algorithm>

namespace cubedock::detail {
namespace {

void for_each_fact(auto& when, const auto& on_word, const auto& on_range) {
  on_word("dtype", when.dtype);
  on_word("out_dtype", when.out_dtype);
  on_word("precision", when.precision);
  on_word("layout", when.layout);
  on_range("batch", when.batch);
  on_range("m", when.m);
  on_range("n", when.n);
  on_range("k", when.k);
  on_range("alignment", when.alignment);
}

RuleCondition general_condition(const MatmulCondition& typed) {
  RuleCondition when{typed.backend, typed.device};
  for_each_fact(
      typed,
      [&](const char* name, const auto& field) {
        if (field) when.facts.push_back({name, std::string{to_string(*field)}});
      },
      [&](const char* name, const Range& field) {
        if (field.min != 0 || field.max != unlimited) when.facts.push_back({name, field});
      });
  return when;
}

}  // namespace

OperationConfigs operation_sections(const Config& config) {
  OperationConfigs sections = config.operations;
  sections["matmul"] = general_section(config.matmul);
  return sections;
}

OperationConfigs operation_sections(const BackendConfig& backend) {
  OperationConfigs sections = backend.operations;
  if (backend.matmul) sections["matmul"] = general_section(*backend.matmul);
  return sections;
}

OperationConfig general_section(const MatmulConfig& matmul) {
  OperationConfig section{matmul.select};
  for (const auto& [when, kernel, params, origin] : matmul.rules) {
    section.rules.push_back({general_condition(when), kernel, params, origin});
  }
  return section;
}

MatmulCondition typed_condition(const RuleCondition& when) {
  MatmulCondition typed{when.backend, when.device};
  for (const FactCondition& fact : when.facts) {
    for_each_fact(
        typed,
        [&]<class Enum>(const char* name, std::optional<Enum>& field) {
          if (fact.name == name) field = from_string<Enum>(name, std::get<std::string>(fact.value));
        },
        [&](const char* name, Range& field) {
          if (fact.name == name) field = std::get<Range>(fact.value);
        });
  }
  return typed;
}

MatmulConfig typed_section(const OperationConfig& matmul) {
  MatmulConfig section{matmul.select};
  for (const auto& [when, kernel, params, origin] : matmul.rules) {
    section.rules.push_back({typed_condition(when), kernel, params, origin});
  }
  return section;
}

}  // namespace cubedock::detail
