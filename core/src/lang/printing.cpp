#include "lang/printing.hpp"

#include "lang/trace/operands.hpp"

#include <charconv>

namespace cubedock::lang {

using detail::Access;

namespace {

std::vector<std::string> split_format(const Trace& trace, std::string_view format) {
  std::vector<std::string> texts(1);
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::string_view pair = format.substr(at, 2);
    if (pair == "{}") {
      texts.emplace_back();
    } else if (format[at] != '{' && format[at] != '}') {
      texts.back() += format[at];
      continue;
    } else if (pair == "{{" || pair == "}}") {
      texts.back() += format[at];
    } else {
      trace.refuse("print takes {{}} for a value, and a doubled brace for a brace");
    }
    ++at;
  }
  return texts;
}

Tensor<> printed_buffer(Trace& trace) {
  if (!trace.printed) trace.printed = trace.add_memory({.source = {ir::Source::Kind::Printed}});
  const auto index = [&](std::int64_t value) { return trace.code.integer(Type::I64, value); };
  return Access::tensor({DType::I32, *trace.printed, {index(printed_words)}, {index(1)}, index(0)});
}

std::string element_text(DType dtype, std::uint64_t bits) {
  const Number number = number_of(dtype, bits);
  if (!is_float(dtype) || dtype == DType::F64) return to_text(number);
  // As a double, it would show digits that an f32 does not need.
  const std::string digits = fmt::to_string(static_cast<float>(std::get<double>(number)));
  double shortest = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), shortest);
  return to_text(Number{shortest});
}

}  // namespace

void print_values(std::string_view format, std::span<const Operand> values, Where where) {
  Trace& trace = Trace::current(where);
  ir::Builder& code = trace.code;
  ir::Message message{split_format(trace, format), {}};
  if (message.texts.size() != values.size() + 1) {
    trace.refuse("print has places for {} values, and is given {}", message.texts.size() - 1,
                 values.size());
  }
  Ids words{code.integer(Type::I32, std::ssize(code.program.messages) + 1)};
  for (const Operand& operand : values) {
    const Typed value = resolve(operand);
    message.values.emplace_back(value.dtype, value.ids.size());
    for (const Id element : value.ids) {
      const Id bits = to_bits(code, element, value.dtype);
      words.push_back(code.narrow(bits));
      if (size_of(value.dtype) == 8)
        words.push_back(code.narrow(code.with(Op::ShiftRight, bits, 32)));
    }
  }
  code.program.messages.push_back(std::move(message));

  // The count stops soon after the buffer is full, and so never wraps.
  const Tensor<> buffer = printed_buffer(trace);
  when(buffer(0) < printed_words, [&] {
    const Index first = cast<std::int64_t>(atomic_add(buffer(0), words.size())) + 1;
    when(first + words.size() <= printed_words, [&] {
      for (std::size_t i = 0; i < words.size(); ++i)
        buffer(first + i) = value_of(DType::I32, words[i]);
    });
  });
}

std::string printed_text(std::span<const ir::Message> messages,
                         std::span<const std::uint32_t> words) {
  std::string text;
  std::size_t at = 1;
  const auto next = [&] { return at < words.size() ? words[at++] : 0; };
  // An unchecked kernel may have written anything here.
  for (std::uint32_t number = next(); number != 0 && number <= messages.size(); number = next()) {
    const auto& [texts, values] = messages[number - 1];
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto [dtype, width] = values[i];
      text += texts[i] + (width > 1 ? "[" : "");
      for (std::size_t element = 0; element < width; ++element) {
        std::uint64_t bits = next();
        if (size_of(dtype) == 8) bits |= std::uint64_t{next()} << 32;
        text += (element > 0 ? ", " : "") + element_text(dtype, bits);
      }
      if (width > 1) text += ']';
    }
    text += texts.back() + '\n';
  }
  if (words[0] >= printed_words)
    text += "(the kernel printed more than 1 MiB; the rest is left out)\n";
  return text;
}

}  // namespace cubedock::lang
