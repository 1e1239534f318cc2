// The state behind the language's handles while a kernel's function runs.
#pragma once

#include "lang/ir/builder.hpp"
#include "lang/signature.hpp"
#include "lang/trace/indexing.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/tensor.hpp>

#include <fmt/format.h>

#include <deque>
#include <map>
#include <string_view>

namespace cubedock::lang {

using ir::Id;
using ir::Op;
using ir::Type;
using Ids = std::vector<Id>;

inline constexpr std::size_t max_width = 16;

/// i8 and u8 are held as the I32 of the same value, and narrow floats as an I32 of their bits.
[[nodiscard]] constexpr Type type_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return Type::Bool;
    case DType::I64: return Type::I64;
    case DType::F32: return Type::F32;
    case DType::F64: return Type::F64;
    default: return Type::I32;
  }
}

[[nodiscard]] constexpr bool is_narrow_float(DType dtype) {
  return is_float(dtype) && size_of(dtype) < 4;
}

/// A scalar or a vector.
struct Typed {
  DType dtype = DType::F32;
  Ids ids{};
  /// Set for an argument that takes its type as a literal does.
  std::optional<std::uint32_t> literal_argument{};

  /// A scalar is repeated.
  [[nodiscard]] Id operator[](std::size_t index) const { return ids[ids.size() == 1 ? 0 : index]; }
};

/// `ids` are the IR's variables.
struct VariableData : Typed {};

struct TensorData {
  DType dtype = DType::F32;
  std::uint32_t memory = 0;
  Ids shape{}, strides{};  ///< I64
  Id offset = 0;           ///< I64, in elements.
  std::optional<std::uint32_t> argument{};
  Vectors vectors = Vectors::Plain;
  bool is_streamed = false;
};

struct Place {
  TensorData tensor;
  Ids indices;  ///< I64
  std::size_t width = 1;
};

/// Where the target has no tiles of the type, each unit holds its part in a local array.
struct TileData {
  DType dtype = DType::F32;
  std::uint32_t as_left = 0, as_right = 0;  ///< The IR's tiles. A sum has the first alone.
  std::optional<Tensor<>> elements{};
};

using Entry = std::variant<Typed, VariableData, TensorData, Place, TileData>;

class Trace {
 public:
  Trace(const Definition& definition, const Signature& signature, const DeviceInfo& device,
        const KernelTarget& target);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  [[nodiscard]] ir::Program run();

  /// The one that runs on this thread. Errors name `where` from now on, unless it is in the
  /// language's own files.
  static Trace& current(Where where = Where::current());
  void set_line(std::string_view file, std::uint32_t line, bool pins);

  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> format,
                           Arguments&&... arguments) const {
    ir::refuse(code.program.lines[code.line],
               fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  [[nodiscard]] detail::Handle keep(Entry entry);
  /// Throws for a handle of another trace, or of a block that has ended.
  template <class Data>
  [[nodiscard]] const Data& get(detail::Handle handle) const {
    return std::get<Data>(entry(handle));
  }

  /// Emits `start`, and opens a block for `body`.
  void nest(const ir::Instruction& start, const Body& body);
  /// A number for the innermost open block.
  [[nodiscard]] std::uint32_t block() const { return blocks_.back(); }

  Id parameter(Type type, ir::Source source);
  /// A size or a stride: an I64 that is not negative.
  Id size(ir::Source source, std::int64_t most = wide_limit);
  /// The number that is argument `index`.
  Typed scalar(std::uint32_t index, DType dtype, ir::Source::Kind kind = ir::Source::Kind::Scalar);
  /// Throws where the arrays of its kind become too large.
  std::uint32_t add_memory(const ir::Memory& memory);

  const Definition& definition;
  const Signature& signature;
  const DeviceInfo& device;
  const KernelTarget& target;
  ir::Builder code;

  /// For each open loop, whether a `break_loop` or `continue_loop` was for it.
  std::vector<bool> loops;
  unsigned hints = 0;                           ///< Those of the signature that the code relies on.
  std::optional<std::uint32_t> printed;         ///< The memory of `print`.
  std::map<DType, std::uint32_t> tile_staging;  ///< Memories, by their type.
  bool has_matrix_units = target.has(kernel_f16_tiles);
  bool lacks_tiles = false;  ///< The matrix units do not take a type that the kernel gave them.

 private:
  [[nodiscard]] const Entry& entry(detail::Handle handle) const;
  Parameter argument(std::uint32_t index);

  Trace* outer_;
  std::uint32_t serial_;
  bool is_pinned_ = false;
  std::map<std::pair<std::string, std::uint32_t>, std::uint32_t> lines_;
  std::deque<std::pair<Entry, std::uint32_t>> entries_;
  std::vector<std::uint32_t> blocks_{0};
  std::vector<bool> is_open_{true};
};

/// The way into the public handles.
struct detail::Access {
  static Value<> value(Typed typed) { return Value<>{Trace::current().keep(std::move(typed))}; }
  static Tensor<> tensor(TensorData data) {
    return Tensor<>{Trace::current().keep(std::move(data))};
  }
  static Element element(const Value<>& held, Place place) {
    return {held, Trace::current().keep(std::move(place))};
  }

  template <class Public>
  static Handle handle(const Public& object) {
    return object.handle_;
  }
  static const TensorData& data(const Tensor<>& tensor) {
    return Trace::current().get<TensorData>(tensor.handle_);
  }
  static const Place& place(const Element& element) {
    return Trace::current().get<Place>(element.place_);
  }
  static const std::variant<Handle, Number>& content(const Operand& operand) {
    return operand.content_;
  }
  static Trace& trace(const Operand& operand) { return Trace::current(operand.where_); }
};

/// In a spread launch, has the cubes past the count leave.
void dismiss_idle_cubes(Trace& trace);

}  // namespace cubedock::lang
