#include "lang/trace/access.hpp"

#include <bit>

namespace cubedock::lang {

using detail::Access;
using ir::Builder;

namespace {

const ir::Memory& memory_of(const Trace& trace, const Place& place) {
  return trace.code.program.memories[place.tensor.memory];
}

/// The type in which an access moves an element.
Type stored_type(DType dtype) { return dtype == DType::Bool ? Type::I32 : type_of(dtype); }

Id load_one(Trace& trace, const Place& place, std::size_t along) {
  const auto [is_inside, index] = locate(trace, place, along);
  const DType dtype = place.tensor.dtype;
  const Id held =
      trace.code.emit({Op::Load,
                       stored_type(dtype),
                       {is_inside, index},
                       place.tensor.memory,
                       static_cast<std::uint8_t>(memory_of(trace, place).element_size)});
  return size_of(dtype) < 4 ? from_bits(trace.code, held, dtype) : held;
}

void store_one(Trace& trace, const Place& place, std::size_t along, Id value) {
  const auto [is_inside, index] = locate(trace, place, along);
  if (size_of(place.tensor.dtype) < 4) value = to_bits(trace.code, value, place.tensor.dtype);
  trace.code.emit({Op::Store,
                   Type::Void,
                   {is_inside, index, value},
                   place.tensor.memory,
                   static_cast<std::uint8_t>(memory_of(trace, place).element_size)});
}

/// A vector as accesses of up to 16 bytes each, which apply where it is aligned and in bounds.
class VectorAccess {
 public:
  VectorAccess(Trace& trace, const Place& place)
      : trace_(trace),
        code_(trace.code),
        place_(place),
        element_size_(size_of(place.tensor.dtype)),
        count_(std::min(std::size_t{1} << std::countr_zero(place.width), 16 / element_size_)),
        per_word_(std::min(count_, std::max<std::size_t>(4 / element_size_, 1))) {
    // On the processor, units are the lanes of its vectors.
    const bool may_apply = count_ > 1 && trace.target.target != "x86_64";
    const Vectors vectors = place.tensor.vectors;
    reads_granules = may_apply && vectors != Vectors::Plain;
    applies = reads_granules ? code_.truth(vectors == Vectors::InPhase)
              : may_apply    ? is_aligned(trace, place, -1, count_)
                             : code_.truth(false);
    if (code_.known(applies) == 0) return;
    const auto argument = place.tensor.argument;
    const bool ends_aligned =
        argument ? trace.signature.arguments[*argument].ends_aligned
                 : code_.known(place.tensor.shape.back()).value_or(1) % count_ == 0;
    // Where it is, no access lies across an end, and those that are outside simply do nothing.
    if (ends_aligned && !reads_granules) return;
    for (const std::size_t along : {std::size_t{0}, place.width - 1}) {
      applies = code_.apply(Op::And, applies, locate(trace, place, along).is_inside);
    }
  }

  /// These two move words: elements of 4 bytes or more, or several smaller ones.
  Ids load() {
    Ids words;
    for (std::size_t at = 0; at < place_.width; at += count_)
      load_into(words, where_it_applies(at));
    return words;
  }

  void store(const Ids& words) {
    for (std::size_t at = 0; at < place_.width; at += count_) {
      ir::Instruction store = access(Op::Store, Type::Void, where_it_applies(at));
      for (std::size_t part = 0; part < count_; part += per_word_)
        store.operands.push_back(words[(at + part) / per_word_]);
      code_.emit(store);
    }
  }

  /// As `Vectors` describes it.
  Ids load_granules() {
    const auto last = static_cast<std::int64_t>(count_ - 1);
    const bool is_skewed = place_.tensor.vectors == Vectors::Skewed;
    const Id skew = is_skewed
                        ? code_.with(Op::And, code_.narrow(locate(trace_, place_).index), last)
                        : code_.integer(Type::I32, 0);
    // In a row that starts so much earlier, a granule is inside if any of its elements was.
    Place padded = place_;
    padded.tensor.offset = code_.with(Op::Subtract, padded.tensor.offset, last);
    padded.tensor.shape.back() = code_.with(Op::Add, padded.tensor.shape.back(), last);
    padded.indices.back() =
        code_.apply(Op::Subtract, code_.with(Op::Add, padded.indices.back(), last),
                    code_.convert(Op::Convert, Type::I64, skew));
    const auto is_known_inside = [&](std::size_t at) {
      return code_.known(locate(trace_, place_, at).is_inside) == 1;
    };
    const bool is_inside = is_known_inside(0) && is_known_inside(place_.width - 1);
    const Id is_between = code_.invert(code_.with(Op::Equal, skew, 0));
    Ids words;
    for (std::size_t at = 0; at < place_.width + (is_skewed ? count_ : 0); at += count_) {
      Location granule = locate(trace_, padded, at);
      if (is_inside) granule.is_inside = at < place_.width ? code_.truth(true) : is_between;
      load_into(words, granule);
    }
    return is_skewed ? without_first(std::move(words), skew) : words;
  }

  Ids unpack(const Ids& words) {
    if (element_size_ >= 4) return words;
    Ids elements;
    for (std::size_t at = 0; at < place_.width; ++at)
      elements.push_back(element_in(words[at / per_word_], at));
    return elements;
  }

  Ids pack(const Typed& value) {
    Ids words;
    for (std::size_t first = 0; first < place_.width; first += per_word_) {
      words.push_back(element_size_ >= 4 ? value[first] : word_from(value, first));
    }
    return words;
  }

  Id applies = 0;
  bool reads_granules = false;

 private:
  Location where_it_applies(std::size_t at) {
    const auto [is_inside, index] = locate(trace_, place_, at);
    return {code_.apply(Op::And, applies, is_inside), index};
  }

  [[nodiscard]] ir::Instruction access(Op op, Type type, Location location) const {
    return {op,
            type,
            {location.is_inside, location.index},
            place_.tensor.memory,
            static_cast<std::uint8_t>(count_ * element_size_),
            place_.tensor.is_streamed ? 1U : 0U};
  }

  void load_into(Ids& words, Location location) {
    const Type type = stored_type(place_.tensor.dtype);
    const Id first = words.emplace_back(code_.emit(access(Op::Load, type, location)));
    for (std::uint32_t part = 1; part < count_ / per_word_; ++part) {
      words.push_back(code_.emit({Op::Part, type, {first}, part}));
    }
  }

  /// Drops `skew` elements, which are less than a granule, and is then a granule shorter.
  Ids without_first(Ids words, Id skew) {
    for (std::size_t step = count_ / 2; step >= per_word_; step /= 2) {
      const Id stays =
          code_.with(Op::Equal, code_.with(Op::And, skew, static_cast<std::int64_t>(step)), 0);
      const std::size_t apart = step / per_word_;
      for (std::size_t i = 0; i + apart < words.size(); ++i) {
        words[i] = code_.select(stays, words[i], words[i + apart]);
      }
      words.resize(words.size() - apart);
    }
    const Id bits = code_.with(
        Op::And, code_.with(Op::Multiply, skew, static_cast<std::int64_t>(8 * element_size_)), 31);
    const auto wide = [&](Id word) { return code_.convert(Op::ConvertUnsigned, Type::I64, word); };
    for (std::size_t i = 0; per_word_ > 1 && i + 1 < words.size(); ++i) {
      const Id pair =
          code_.apply(Op::Or, code_.with(Op::ShiftLeft, wide(words[i + 1]), 32), wide(words[i]));
      words[i] =
          code_.convert(Op::Convert, Type::I32, code_.apply(Op::ShiftRightUnsigned, pair, bits));
    }
    words.pop_back();
    return words;
  }

  Id element_in(Id word, std::size_t at) {
    const Id low = code_.with(Op::ShiftRightUnsigned, word, shift_of(at));
    return from_bits(code_, code_.with(Op::And, low, (1 << 8 * element_size_) - 1),
                     place_.tensor.dtype);
  }

  Id word_from(const Typed& value, std::size_t first) {
    if (per_word_ == 2 && element_size_ == 2 && packs_halves()) {
      ir::Instruction low = code_.program.code[value[first]];
      const ir::Instruction& high = code_.program.code[value[first + 1]];
      if (low.op == Op::ToHalf && high.op == Op::ToHalf && low.bits == high.bits &&
          low.operands.size() + high.operands.size() == 2) {
        low.operands.push_back(high.operands[0]);
        return code_.emit(low);
      }
    }
    // Elements that are only being copied came out of a word that will do as it is.
    Id source = value[first];
    for (int step = 0; step < 3 && code_.program.code[source].op >= Op::And &&
                       code_.program.code[source].op <= Op::ShiftRight;
         ++step) {
      source = code_.program.code[source].operands[0];
    }
    bool is_copy = code_.type_of(source) == Type::I32;
    Id word = code_.integer(Type::I32, 0);
    for (std::size_t at = first; at < first + per_word_; ++at) {
      is_copy = is_copy && element_in(source, at) == value[at];
      word = code_.apply(
          Op::Or, word,
          code_.with(Op::ShiftLeft, to_bits(code_, value[at], value.dtype), shift_of(at)));
    }
    return is_copy ? source : word;
  }

  [[nodiscard]] std::int64_t shift_of(std::size_t at) const {
    return static_cast<std::int64_t>(at % per_word_ * element_size_ * 8);
  }

  Trace& trace_;
  Builder& code_;
  const Place& place_;
  std::size_t element_size_, count_, per_word_;
};

Ids load_place(Trace& trace, const Place& place) {
  const auto one_by_one = [&] {
    Ids elements;
    for (std::size_t at = 0; at < place.width; ++at) elements.push_back(load_one(trace, place, at));
    return elements;
  };
  VectorAccess whole{trace, place};
  if (whole.reads_granules) return whole.unpack(whole.load_granules());
  if (const auto applies = trace.code.known(whole.applies)) {
    return *applies != 0 ? whole.unpack(whole.load()) : one_by_one();
  }
  // The usual way is under no branch, so that several such loads can be in flight.
  const DType dtype = place.tensor.dtype;
  const DType word = size_of(dtype) < 4 ? DType::I32 : dtype;
  Variable<> held{Access::value({word, whole.load()})};
  branch(trace.code.invert(whole.applies),
         [&] { held = Access::value({word, whole.pack({dtype, one_by_one()})}); });
  return whole.unpack(resolve(held).ids);
}

}  // namespace

Location locate(Trace& trace, const Place& place, std::size_t along) {
  Builder& code = trace.code;
  const TensorData& tensor = place.tensor;
  const bool is_wide =
      trace.signature.is_wide && memory_of(trace, place).space == ir::Space::Global;
  const auto sized = [&](Id value) { return is_wide ? value : code.narrow(value); };
  Location location{code.truth(true), sized(tensor.offset)};
  for (std::size_t axis = 0; axis < place.indices.size(); ++axis) {
    const bool is_last = axis + 1 == place.indices.size();
    const Id index =
        code.with(Op::Add, place.indices[axis], is_last ? static_cast<std::int64_t>(along) : 0);
    if (trace.definition.options.check_bounds) {
      location.is_inside = code.apply(Op::And, location.is_inside,
                                      code.apply(Op::LessUnsigned, index, tensor.shape[axis]));
    }
    location.index =
        code.apply(Op::Add, location.index,
                   code.apply(Op::Multiply, sized(index), sized(tensor.strides[axis])));
  }
  return location;
}

Place place_of(const Tensor<>& tensor, std::span<const Operand> indices, std::size_t width) {
  Place place{Access::data(tensor), {}, width};
  for (const Operand& index : indices) place.indices.push_back(index_of(index, "an index"));
  const Trace& trace = Trace::current();
  if (indices.size() != tensor.rank()) {
    trace.refuse("a tensor of rank {} takes one index for each axis, and is given {}",
                 tensor.rank(), indices.size());
  }
  if (width == 0 || width > max_width) {
    trace.refuse("a vector has 1 to {} elements, not {}", max_width, width);
  }
  if (width > 1 && indices.empty()) trace.refuse("a tensor of rank 0 holds no vector");
  return place;
}

Id is_aligned(Trace& trace, const Place& place, int axis, std::size_t count) {
  Builder& code = trace.code;
  const TensorData& tensor = place.tensor;
  const ir::Space space = memory_of(trace, place).space;
  if (tensor.argument) trace.hints |= hint_alignment;
  if (code.known(tensor.strides.end()[axis]) != 1 || space == ir::Space::Local ||
      (tensor.argument && !trace.signature.arguments[*tensor.argument].is_aligned)) {
    return code.truth(false);
  }
  // An argument's other axes move by multiples of 16 bytes.
  const Id index = tensor.argument ? place.indices.end()[axis] : locate(trace, place).index;
  if (code.range(index).zeros >= std::countr_zero(count)) return code.truth(true);
  return code.with(Op::Equal, code.with(Op::And, index, static_cast<std::int64_t>(count - 1)), 0);
}

void branch(Id condition, const Body& then, const Body& otherwise) {
  when(value_of(DType::Bool, condition), then, otherwise);
}

Element Tensor<>::at(std::span<const Operand> indices, std::size_t width, Where where) const {
  Trace& trace = Trace::current(where);
  const Place place = place_of(*this, indices, width);
  // Where the element is only stored to, this load has no use, and is removed.
  return Access::element(Access::value({dtype(), load_place(trace, place)}), place);
}

void Element::operator=(const Operand& value) && {
  Trace& trace = Access::trace(value);
  const Place& place = Access::place(*this);
  const Typed stored = resolve(value, place.tensor.dtype);
  if (stored.ids.size() != 1 && stored.ids.size() != place.width) {
    trace.refuse("a vector of {} cannot be stored to {} elements", stored.ids.size(), place.width);
  }
  VectorAccess whole{trace, place};
  branch(
      whole.applies, [&] { whole.store(whole.pack(stored)); },
      [&] {
        for (std::size_t at = 0; at < place.width; ++at) store_one(trace, place, at, stored[at]);
      });
}

}  // namespace cubedock::lang
