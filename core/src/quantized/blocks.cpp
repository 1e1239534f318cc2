#include "quantized/blocks.hpp"

#include "lang/trace/operands.hpp"

#include <bit>

namespace cubedock::detail::quantized {
namespace {

int element_size(const lang::Tensor<>& tensor) { return static_cast<int>(size_of(tensor.dtype())); }

View in_elements(View bytes, const Arrangement& arrangement, std::uint64_t most) {
  std::uint64_t bits = most | bytes.offset | bytes.alignment() |
                       static_cast<std::uint64_t>(arrangement.stride() | arrangement.body_start());
  for (std::size_t axis = 0; axis + 1 < bytes.rank; ++axis) {
    if (bytes.shape[axis] <= 1) bytes.strides[axis] = 0;
    bits |= bytes.strides[axis];
  }
  const std::uint64_t size = std::uint64_t{1} << std::countr_zero(bits);
  // There is no integer type of 16 bits, and a load or a store keeps the bits of an f16.
  bytes.dtype = size == 4 ? DType::U32 : size == 2 ? DType::F16 : DType::U8;
  for (std::size_t axis = 0; axis + 1 < bytes.rank; ++axis) bytes.strides[axis] /= size;
  bytes.shape[bytes.rank - 1] /= size;
  bytes.strides[bytes.rank - 1] = 1;
  return bytes;
}

/// Between a u32 and a type that the language holds as its bits. Those above it must be zeros.
lang::Value<> retyped(const lang::Value<>& x, DType dtype) {
  return lang::value_of(dtype, lang::resolve(x)[0]);
}

lang::Value<> element_of(const lang::Value<>& word, int byte, DType dtype) {
  if (dtype == DType::U32) return word;
  return retyped(word >> 8 * byte & (dtype == DType::U8 ? 0xFF : 0xFFFF), dtype);
}

/// Adds an element to the words, which hold all the bytes before it.
void append(Words& words, const lang::Value<>& element, int byte) {
  const lang::Value<> bits = retyped(element, DType::U32);
  if (byte % 4 == 0) return words.push_back(bits);
  words.back() = words.back() | bits << 8 * (byte % 4);
}

}  // namespace

View as_bodies(const View& bytes, const Arrangement& arrangement) {
  return in_elements(bytes, arrangement, 4);
}

View as_heads(const View& bytes, const Arrangement& arrangement) {
  return in_elements(bytes, arrangement, arrangement.info().field_size());
}

lang::Value<> from_half_bits(const lang::Value<>& word) {
  return cast(element_of(word, 0, DType::F16), DType::F32);
}

lang::Value<> half_bits(const lang::Value<>& real) {
  return retyped(cast(real, DType::F16), DType::U32);
}

Block::Block(const Arrangement& arrangement, const lang::Tensor<>& bodies,
             const lang::Tensor<>& heads, const std::vector<lang::Index>& leading,
             const lang::Index& row, const lang::Index& number)
    : arrangement_(arrangement),
      bodies_(bodies),
      heads_(heads),
      outer_(leading),
      row_in_group_(row & (arrangement.group_rows - 1)),
      number_(number) {
  outer_.emplace_back(row >> std::countr_zero(arrangement.group_rows));
}

std::vector<lang::Operand> Block::indices(const lang::Index& last) const {
  std::vector<lang::Operand> all(outer_.begin(), outer_.end());
  all.emplace_back(last);
  return all;
}

template <class Visit>
void Block::visit_field(int index, const Visit& visit) const {
  const int size = element_size(heads_), field_size = arrangement_.info().field_size();
  const int start = arrangement_.head_start() + index * arrangement_.group_rows * field_size;
  const lang::Index first =
      number_ * (arrangement_.stride() / size) + row_in_group_ * (field_size / size);
  for (int byte = 0; byte < field_size; byte += size) {
    visit(indices(first + (start + byte) / size), 1, byte);
  }
}

template <class Visit>
void Block::visit_piece(const lang::Index& index, const Visit& visit) const {
  const int size = element_size(bodies_), chunk = arrangement_.chunk_size;
  const int rows = arrangement_.group_rows;
  const int step = arrangement_.stride() % piece_size == 0 ? chunk : size;
  const lang::Index first = number_ * (arrangement_.stride() / size) +
                            row_in_group_ * (chunk / size) + index * (piece_size * rows / size);
  for (int byte = 0; byte < piece_size; byte += step) {
    const int start = arrangement_.body_start() + byte / chunk * rows * chunk + byte % chunk;
    visit(indices(first + start / size), step / size, byte);
  }
}

lang::Value<> Block::field(int index) const {
  if (!fields_.contains(index)) {
    Words words;
    visit_field(index, [&](const auto& at, int, int byte) { append(words, heads_.at(at), byte); });
    fields_.emplace(index, words.front());
  }
  return is_ahead_ ? lang::cast(0, DType::U32) : fields_.at(index);
}

Words Block::piece(const lang::Index& index) const {
  Words& words = pieces_[lang::index_of(index, "a piece")];
  if (words.empty()) {
    visit_piece(index, [&](const auto& at, int width, int byte) {
      const lang::Value<> found = bodies_.at(at, width);
      for (int i = 0; i < width; ++i) {
        append(words, found.element(i), byte + i * element_size(bodies_));
      }
    });
  }
  return is_ahead_ ? Words(4, lang::cast(0, DType::U32)) : words;
}

void Block::load_ahead(const lang::Body& read) {
  is_ahead_ = true;
  read();
  is_ahead_ = false;
}

void Block::store(const Words& fields, const Words& body) const {
  for (int index = 0; index < std::ssize(fields); ++index) {
    visit_field(index, [&](const auto& at, int, int byte) {
      heads_.at(at) = element_of(fields[index], byte, heads_.dtype());
    });
  }
  for (int index = 0; index < std::ssize(body) / 4; ++index) {
    visit_piece(index, [&](const auto& at, int width, int first) {
      std::vector<lang::Operand> elements;
      for (int i = 0; i < width; ++i) {
        const int byte = first + i * element_size(bodies_);
        elements.emplace_back(element_of(body[4 * index + byte / 4], byte % 4, bodies_.dtype()));
      }
      bodies_.at(at, width) = lang::vector(elements);
    });
  }
}

}  // namespace cubedock::detail::quantized
