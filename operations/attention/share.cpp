#include "operations/attention/share.hpp"

#include "lang/trace/indexing.hpp"
#include "operations/attention/q8_0.hpp"

#include <algorithm>

namespace cubedock::operations::attention {
namespace {

using lang::as_offset;

/// With a size that is known, most columns need no check.
lang::Tensor<> with_size(const lang::Tensor<>& heads, const Index& length, int size) {
  return with_extents(heads, std::array{heads.shape(0), heads.shape(1), length, Index{size}});
}

Index clamp_to(const Index& x, const Index& most) {
  return as_offset(minimum(maximum(x, 0), most));
}

}  // namespace

RowWriter result_writer(const Arguments& call, const Index& batch, const Index& head,
                        const Index& query, const Value<>& top, const Value<>& total) {
  Value<> factor = 1 / total;
  if (call.form.has_sinks) {
    const Value<> sink = lang::cast<float>(call.tensor(Sinks)(head));
    const Value<> raised = higher(top, sink), kept = weight_of(top - raised);
    factor = kept / (total * kept + weight_of(sink - raised));
  }
  const lang::Tensor<> y = with_size(call.tensor(Y), call.tensor(Y).shape(2), call.form.value_size);
  return [=](const Index& column, const Value<>& sums) {
    y.vector(sums.width(), batch, head, query, column) = select(total == 0, 0, sums * factor);
  };
}

Share::Share(const Arguments& call)
    : Arguments(call),
      queries_(tensor(Q).shape(2)),
      batch_(lang::cube_pos(2) / tensor(K).shape(1)),
      kv_head_(lang::cube_pos(2) % tensor(K).shape(1)),
      // Causal rows that come later have more to do, so they start first.
      first_row_(as_offset((lang::cube_count(0) - 1 - lang::cube_pos(0)) * tiling.rows)),
      length_(find_length()) {
  begin_ = row(0).begin;
  end_ = row(tiling.rows - 1).end;
  if (tiling.parts == 1) return;
  // What is cut up is what is seen, so a short sequence in a long cache has even parts too.
  const Index steps = as_offset(maximum(end_ - begin_, 0) + (tiling.keys - 1)) / tiling.keys;
  const Index part = (steps + lang::cube_count(1) - 1) / lang::cube_count(1) * tiling.keys;
  begin_ = clamp_to(begin_ + lang::cube_pos(1) * part, end_);
  end_ = clamp_to(begin_ + part, end_);
}

Index Share::find_length() const {
  const Index capacity = as_offset(value(Capacity));
  if (!form.has_lengths) return capacity;
  return clamp_to(lang::cast<std::int64_t>(tensor(Lengths)(batch_)), capacity);
}

Row Share::row(const Index& position) const {
  const Index number = as_offset(first_row_ + position), query = number / form.group;
  const Index own_key = length_ - queries_ + query, window = as_offset(value(Window));
  Row row{as_offset(kv_head_ * form.group + number % form.group), query, 0, length_};
  if (form.has_window) {
    row.begin = clamp_to(own_key + 1 - window, length_);
    row.end = clamp_to(own_key + window, length_);
  }
  if (form.is_causal) row.end = clamp_to(own_key + 1, length_);
  return row;
}

Value<> Share::read_query(const Row& row, const Index& column, int width) const {
  return with_size(tensor(Q), queries_, form.head_size)
      .vector(width, batch_, row.head, row.query, column);
}

Value<> Share::read(Operand cache, const Index& key, const Index& column, int width) const {
  Index page = batch_, slot = key, slots = end_;
  if (form.page_size != 0) {
    const Index named = lang::cast<std::int64_t>(tensor(Table)(batch_, key / form.page_size));
    page = select(key < end_, named, -1);
    slot = key % form.page_size;
    slots = form.page_size;
  }
  const int size = cache == K ? form.head_size : form.value_size;
  if (!(cache == K ? form.has_q8_0_keys : form.has_q8_0_values)) {
    return with_size(tensor(cache), slots, size).vector(width, page, kv_head_, slot, column);
  }
  const int elements = size / q8_0.info().values * q8_0.info().size() /
                       static_cast<int>(size_of(tensor(cache).dtype()));
  return read_q8_0(with_size(tensor(cache), slots, elements), {page, kv_head_}, slot, column,
                   width);
}

Value<> Share::mask_at(const Row& row, const Index& key) const {
  const Value<> found = tensor(Mask)(batch_, row.head, row.query, key);
  return found.dtype() == DType::Bool ? found : cast(found, DType::F32);
}

Value<> Share::sees(const Row& row, const Index& key) const {
  Value<> is_seen = key < row.end;
  if (form.has_window) is_seen = is_seen && key >= row.begin;
  if (!form.has_mask) return is_seen;
  const Value<> mask = mask_at(row, key);
  return is_seen && (mask.dtype() == DType::Bool ? mask : mask != hidden && row.query < queries_);
}

Value<> Share::score(const Row& row, const Index& key, const Value<>& product) const {
  Value<> x = product * value(Scale);
  if (form.has_softcap) x = value(Softcap) * tanh(x);
  if (form.has_mask && tensor(Mask).dtype() != DType::Bool) x += mask_at(row, key);
  return select(sees(row, key), x, hidden);
}

Value<> Share::is_any_seen(const Index& first) const {
  const int line = std::min(tiling.units, tiling.keys);
  lang::Variable<bool> is_seen = false;
  lang::for_range(lang::unit_pos() / line, tiling.rows, tiling.units / line, [&](const Index& at) {
    const Row own = row(at);
    for (int key = 0; key < tiling.keys; key += line) {
      is_seen = is_seen || sees(own, first + key + lang::unit_pos() % line);
    }
  });
  return cube_max(lang::cast<int>(is_seen)) != 0;
}

Index Share::skip_hidden(const Index& first) const {
  if (!form.has_mask) return first;
  lang::Variable<std::int64_t> found = first;
  lang::loop_while([&] { return found < end_; },
                   [&] {
                     lang::when(is_any_seen(as_offset(found)), [] { lang::break_loop(); });
                     found += tiling.keys;
                   });
  return as_offset(found);
}

void Share::for_each_step(const std::function<void(const Index&, const Index&)>& step,
                          const std::function<void(const Index&)>& start) const {
  lang::Variable<std::int64_t> position = skip_hidden(begin_);
  if (start) start(as_offset(position));
  lang::loop_while([&] { return as_offset(position) < end_; },
                   [&] {
                     const Index first = as_offset(position);
                     const Index next = skip_hidden(as_offset(first + tiling.keys));
                     step(first, next);
                     position = next;
                   });
}

RowWriter Share::writer(const Row& row, const Value<>& top, const Value<>& total) const {
  const RowWriter write = tiling.parts == 1
                              ? result_writer(*this, batch_, row.head, row.query, top, total)
                              : part_writer(row, top, total);
  return [=, this](const Index& column, const Value<>& sums) {
    may_be_spoilt_ = may_be_spoilt_ || (isnan(vector_sum(sums)) && !isnan(total));
    write(column, sums);
  };
}

RowWriter Share::part_writer(const Row& row, const Value<>& top, const Value<>& total) const {
  const Index number = (batch_ * tensor(Q).shape(1) + row.head) * queries_ + row.query;
  const Index line = select(row.query < queries_, number, -1), part = lang::cube_pos(1);
  return [=, this](const Index& column, const Value<>& sums) {
    tensor(PartSums).vector(sums.width(), line, part, column) = sums;
    lang::when(column == 0,
               [&] { tensor(PartSoftmax).vector(2, line, part, 0) = lang::vector({top, total}); });
  };
}

}  // namespace cubedock::operations::attention
