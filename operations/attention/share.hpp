// A cube's share of a call. What the options mean is written here, once for all kernels, which
// differ only in how they multiply.
#pragma once

#include "operations/attention/form.hpp"
#include "operations/attention/softmax.hpp"

#include <functional>
#include <span>

namespace cubedock::operations::attention {

/// A kernel's arguments.
class Arguments {
 public:
  Arguments(const Form& own_form, const Tiling& own_tiling, std::span<const lang::Parameter> given)
      : form(own_form), tiling(own_tiling), given_(given) {}

  [[nodiscard]] const lang::Tensor<>& tensor(std::size_t at) const {
    return std::get<lang::Tensor<>>(given_[at]);
  }
  [[nodiscard]] const Value<>& value(std::size_t at) const { return std::get<Value<>>(given_[at]); }

  const Form& form;
  const Tiling& tiling;

 private:
  std::span<const lang::Parameter> given_;
};

/// Takes a row's weighted sums of values, a vector at a time.
using RowWriter = std::function<void(const Index& column, const Value<>& sums)>;

/// For a row of the result whose softmax has had all its keys.
[[nodiscard]] RowWriter result_writer(const Arguments& call, const Index& batch, const Index& head,
                                      const Index& query, const Value<>& top, const Value<>& total);

/// One may lie past the last. It then reads zeros, and writes nothing.
struct Row {
  Index head, query;
  Index begin, end;  ///< It sees no key outside these.
};

/// The cubes of a launch count rows along x, parts along y, and the heads of keys along z.
class Share : public Arguments {
 public:
  explicit Share(const Arguments& call);

  /// By its position among the cube's.
  [[nodiscard]] Row row(const Index& position) const;

  /// These two give neighbours along a head, and zeros past its end. `cache` is K or V. A key that
  /// is past the cube's last is not read, and has zeros too.
  [[nodiscard]] Value<> read_query(const Row& row, const Index& column, int width) const;
  [[nodiscard]] Value<> read(Operand cache, const Index& key, const Index& column, int width) const;

  /// What the softmax takes, from the product of a query and a key.
  [[nodiscard]] Value<> score(const Row& row, const Index& key, const Value<>& product) const;

  /// Calls `step` with the first key of each step in which some row sees a key, and with that of
  /// the next such step. `start` gets the first of all. The whole cube must call it.
  void for_each_step(const std::function<void(const Index& first, const Index& next)>& step,
                     const std::function<void(const Index& first)>& start = {}) const;

  /// For a row whose softmax has had all the cube's keys.
  [[nodiscard]] RowWriter writer(const Row& row, const Value<>& top, const Value<>& total) const;
  /// Whether this unit has written a NaN for a row whose weights are numbers.
  [[nodiscard]] Value<> may_be_spoilt() const { return may_be_spoilt_; }

  /// The cube's keys.
  [[nodiscard]] const Index& begin() const { return begin_; }
  [[nodiscard]] const Index& end() const { return end_; }

 private:
  [[nodiscard]] RowWriter part_writer(const Row& row, const Value<>& top,
                                      const Value<>& total) const;
  [[nodiscard]] Index find_length() const;
  [[nodiscard]] Value<> mask_at(const Row& row, const Index& key) const;
  [[nodiscard]] Value<> sees(const Row& row, const Index& key) const;
  [[nodiscard]] Value<> is_any_seen(const Index& first) const;
  [[nodiscard]] Index skip_hidden(const Index& first) const;

  Index queries_, batch_, kv_head_, first_row_, length_;
  Index begin_ = 0, end_ = 0;
  mutable lang::Variable<bool> may_be_spoilt_ = false;
};

}  // namespace cubedock::operations::attention
