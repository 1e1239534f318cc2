// Typed reading of a YAML tree.
#pragma once

#include "config/yaml_tree.hpp"

#include <cubedock/vocabulary.hpp>
#include <cubedock/words.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::detail {

/// What an unquoted word such as `True` or `off` means.
[[nodiscard]] std::optional<bool> boolean_word(std::string_view word);

/// A node of a document, which must outlive it. Whatever cannot be read as asked throws
/// `ErrorCode::InvalidConfig`, with its position and its name.
class Value {
 public:
  struct Key {
    std::string_view name;
    std::function<void(const Value&)> read;
  };

  explicit Value(const YamlDocument& document) : document_(&document), node_(document.root.get()) {}

  [[nodiscard]] YamlNode::Kind kind() const { return node_->kind; }
  /// "file:line:column"
  [[nodiscard]] std::string origin() const { return document_->locate(*node_); }
  /// Fails with "<name> must be <expected>, not <this>".
  [[noreturn]] void refuse(std::string_view expected) const;

  /// Hands each entry of a mapping to its key's reader. An empty section counts as a mapping.
  void read(const std::vector<Key>& keys) const;
  /// One entry of a mapping.
  [[nodiscard]] std::optional<Value> find(std::string_view key) const;
  [[nodiscard]] std::size_t item_count() const { return node_->items.size(); }
  /// An empty section counts as a list.
  [[nodiscard]] std::vector<Value> items() const;
  /// A mapping of scalars, with booleans spelled `true` and `false`.
  [[nodiscard]] Parameters parameters() const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::uint64_t count() const;
  /// In bytes, from such as `4096`, `64 MiB` or `1.5 GB`.
  [[nodiscard]] std::uint64_t size() const;
  /// Nothing unless the text ends in a percent sign.
  [[nodiscard]] std::optional<double> percent() const;
  /// Absolute, or empty for empty text.
  [[nodiscard]] std::filesystem::path path() const;

  /// As by `from_string`.
  template <class Enum>
  [[nodiscard]] Enum word() const {
    return static_cast<Enum>(position_among(words_of<Enum>));
  }
  [[nodiscard]] std::size_t position_among(std::span<const std::string_view> words) const;

 private:
  [[nodiscard]] Value child(const YamlNode& node, std::string name) const;
  [[nodiscard]] Value entry(const YamlNode& key, const YamlNode& node) const;
  void expect_section(YamlNode::Kind kind) const;

  const YamlDocument* document_;
  const YamlNode* node_;
  std::string name_;  // Such as "matmul.rules[0].kernel"; empty for the root.
};

}  // namespace cubedock::detail
