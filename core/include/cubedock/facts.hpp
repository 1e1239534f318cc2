// How an operation, such as matmul, describes a problem: by named facts, such as `dtype` and `m`.
#pragma once

#include <cubedock/drop_queue.hpp>
#include <cubedock/export.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock {

enum class FactKind : std::uint32_t {
  Size,     ///< A number that is part of the problem's shape.
  Setting,  ///< Any other number or word that a caller chooses.
  Derived,  ///< It follows from the operands, as their alignment does. Only a rule names it.
};

struct FactInfo {
  std::string_view name{};
  FactKind kind = FactKind::Setting;
  /// The values that it takes. Empty for a number.
  std::span<const std::string_view> words{};
  /// What holds where it is not given; for a word, its position. A size without one is required.
  std::optional<std::uint64_t> fallback{};
  std::uint64_t max = unlimited;
  /// Autotuning cuts the numbers from each power of two to the next into so many buckets, and tunes
  /// once for a bucket. With 0, each number is tuned.
  std::uint64_t buckets = 0;
};

struct OperationInfo {
  /// Also the key of its section in a config.
  std::string_view name{};
  /// One is `dtype`, the type that a kernel must take. The sizes are in the order of a shape.
  std::span<const FactInfo> facts{};
};

/// Values for some of one operation's facts. A name or a word that the operation does not know, a
/// value of the wrong kind, and reading a fact that is not set, throw `ErrorCode::InvalidArgument`.
class CUBEDOCK_API Facts {
 public:
  explicit Facts(const OperationInfo& operation);

  [[nodiscard]] const OperationInfo& operation() const { return *operation_; }
  [[nodiscard]] const FactInfo& info(std::string_view name) const;

  Facts& set(std::string_view name, std::uint64_t number);
  /// A word, or a number in decimal digits.
  Facts& set(std::string_view name, std::string_view text);

  [[nodiscard]] bool has(std::string_view name) const;
  /// For a word, its position among the fact's words.
  [[nodiscard]] std::uint64_t number(std::string_view name) const;
  /// The word, or the number's digits.
  [[nodiscard]] std::string text(std::string_view name) const;
  /// For a fact whose words are `words_of<Enum>`.
  template <class Enum>
  [[nodiscard]] Enum as(std::string_view name) const {
    return static_cast<Enum>(number(name));
  }

  /// "dtype f16, layout NT, m 8"
  [[nodiscard]] std::string describe() const;

  friend bool operator==(const Facts&, const Facts&) = default;

 private:
  [[nodiscard]] std::size_t position_of(std::string_view name) const;

  const OperationInfo* operation_;
  std::vector<std::optional<std::uint64_t>> values_;
};

}  // namespace cubedock
