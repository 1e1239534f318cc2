#include "config/yaml_tree.hpp"

#include "support/fail.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace cubedock::detail {
namespace {

using Kind = YamlNode::Kind;

constexpr std::uint64_t max_aliased_nodes = 100'000;
// A long scalar counts as many nodes, or aliases of it could fill the memory.
constexpr std::uint64_t bytes_per_node = 256;
// yaml-cpp scans to the end of a bracket before it reports the start, at 250 bytes for each one
// inside, so the limit on nesting comes too late.
constexpr std::ptrdiff_t max_brackets = 100'000;

YamlNode node_at(const YAML::Mark& mark, Kind kind = Kind::Null) {
  return {.kind = kind, .line = mark.line + 1, .column = mark.column + 1};
}

// Built from the parser's events, because yaml-cpp's own tree keeps repeated keys, ignores merge
// keys and has no limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(YamlDocument& document, YamlUsage& usage) : document_(document), usage_(usage) {}

  // Gives the last scalar, if there is one.
  YamlNode::Pointer build(const std::string& text) {
    std::istringstream stream{text};
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(*this)) {
    }
    return last_scalar_;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray comma the parser reports empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      document_.refuse(node_at(mark), "not valid YAML: unexpected character");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({std::make_shared<YamlNode>(node_at(mark))}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = start(mark, Kind::Scalar, tag);
    check_characters(node, value);
    node.text = value;
    node.quoted = tag == "!" || tag.ends_with(":str");
    last_scalar_ = std::make_shared<YamlNode>(std::move(node));
    add({last_scalar_, 1 + value.size() / bytes_per_node}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      document_.refuse(node_at(mark), "an alias cannot stand inside its own anchor");
    }
    usage_.aliased_nodes += target->second.size;
    if (usage_.aliased_nodes > max_aliased_nodes) {
      document_.refuse(node_at(mark),
                       fmt::format("aliases expand to more than {} nodes", max_aliased_nodes));
    }
    check_depth(mark, target->second.depth);
    add(target->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, Kind::List, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, Kind::Mapping, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Subtree {
    YamlNode::Pointer node;
    std::uint64_t size = 1;  // With its aliases expanded.
    std::size_t depth = 0;
  };

  // Until it closes, a mapping holds its keys and values in turn as items.
  struct OpenNode {
    YamlNode node;
    YAML::anchor_t anchor;
    std::uint64_t size = 1;
    std::size_t depth = 1;
  };

  YamlNode start(const YAML::Mark& mark, Kind kind, const std::string& tag) const {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      document_.refuse(node_at(mark), fmt::format("the tag '{:.80}' is not supported", tag));
    }
    return node_at(mark, kind);
  }

  // Paths and the plugin ABI end at a NUL, and yaml-cpp cannot write a noncharacter.
  void check_characters(const YamlNode& node, const std::string& text) const {
    namespace utf = boost::locale::conv;
    try {
      for (const std::uint32_t code : utf::utf_to_utf<char32_t>(text, utf::stop)) {
        if (code != 0 && (code & 0xFFFE) != 0xFFFE && (code < 0xFDD0 || code > 0xFDEF)) continue;
        document_.refuse(node, fmt::format("this text holds U+{:04X}, a {}", code,
                                           code == 0 ? "NUL" : "noncharacter"));
      }
    } catch (const utf::conversion_error&) {
      document_.refuse(node, "this text is not UTF-8; save the file as UTF-8");
    }
  }

  void check_depth(const YAML::Mark& mark, std::size_t added) const {
    if (open_.size() + added <= max_config_depth) return;
    document_.refuse(node_at(mark), fmt::format("nesting is over {} deep", max_config_depth));
  }

  void open(const YAML::Mark& mark, Kind kind, const std::string& tag, YAML::anchor_t anchor) {
    check_depth(mark, 1);
    open_.push_back({start(mark, kind, tag), anchor});
  }

  void close() {
    OpenNode top = std::move(open_.back());
    open_.pop_back();
    if (top.node.kind == Kind::Mapping) pair_up(top.node);
    add({std::make_shared<YamlNode>(std::move(top.node)), top.size, top.depth}, top.anchor);
  }

  void add(const Subtree& subtree, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = subtree;
    if (!open_.empty()) {
      OpenNode& parent = open_.back();
      parent.node.items.push_back(subtree.node);
      parent.size += subtree.size;
      parent.depth = std::max(parent.depth, subtree.depth + 1);
    } else if (subtree.node->kind != Kind::Null) {
      if (document_.root->kind != Kind::Null) {
        document_.refuse(*subtree.node, "a second YAML document starts here; a file holds one");
      }
      document_.root = subtree.node;
    }
  }

  void pair_up(YamlNode& mapping) const {
    const std::vector<YamlNode::Pointer> items = std::exchange(mapping.items, {});
    std::map<std::string_view, int> lines;
    std::vector<YamlNode::Pointer> merged;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      const YamlNode& key = *items[i];
      YamlNode::Pointer value = items[i + 1];
      if (key.kind != Kind::Scalar) document_.refuse(key, "a key must be a word");
      if (const auto [first, is_new] = lines.emplace(key.text, key.line); !is_new) {
        document_.refuse(key, fmt::format("repeated key '{:.80}'; the first is on line {}",
                                          key.text, first->second));
      }
      // The parser places a missing value at whatever follows it.
      if (value->kind == Kind::Null) {
        value = std::make_shared<YamlNode>(YamlNode{.line = key.line, .column = key.column});
      }
      if (key.text == "<<" && !key.quoted) {
        merged = value->kind == Kind::List ? value->items : std::vector{value};
      } else {
        mapping.entries.emplace_back(items[i], value);
      }
    }
    for (const YamlNode::Pointer& source : merged) {
      if (source->kind != Kind::Mapping) document_.refuse(*source, "'<<' merges only mappings");
      for (const auto& entry : source->entries) {
        if (lines.emplace(entry.first->text, 0).second) mapping.entries.push_back(entry);
      }
    }
  }

  YamlDocument& document_;
  YamlUsage& usage_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Subtree> anchors_;
  YamlNode::Pointer last_scalar_;
  int document_start_ = -1;
};

// yaml-cpp lets the file's last line break close a quote, and the rest of the file is lost in it.
// With a comment after that line break, it notices.
bool ends_inside_quote(const std::string& text) {
  YamlDocument unused{.root = std::make_shared<YamlNode>()};
  YamlUsage usage;
  try {
    TreeBuilder{unused, usage}.build(text + "\n#");
    return false;
  } catch (const std::runtime_error& error) {
    return std::string_view{error.what()}.ends_with(YAML::ErrorMsg::EOF_IN_SCALAR);
  }
}

// The parser reads UTF-16 too, but `respelled` does not.
std::string as_utf8(std::string_view text) {
  const bool is_big_endian = text.starts_with("\xFE\xFF");
  if (!is_big_endian && !text.starts_with("\xFF\xFE")) return std::string{text};
  std::u16string units;
  for (std::size_t at = 2; at + 1 < text.size(); at += 2) {
    const auto byte = [&](bool second) { return static_cast<unsigned char>(text[at + second]); };
    units += static_cast<char16_t>(byte(!is_big_endian) << 8 | byte(is_big_endian));
  }
  if (units.starts_with(u'\0')) return std::string{text};  // UTF-32's mark starts alike.
  return boost::locale::conv::utf_to_utf<char>(units);
}

// Valid YAML that yaml-cpp does not take: a lone CR as a line break, and tabs in a line that holds
// at most a comment.
std::string respelled(std::string text) {
  if (text.find('\0') != std::string::npos) return text;  // In wider text a byte may be anything.
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] != '\n') text[at] = '\n';
    if (text[at] != '\n') continue;
    const std::size_t end = std::min(text.find_first_not_of(" \t", at + 1), text.size());
    if (end == text.size() || text[end] == '#' || text[end] == '\r' || text[end] == '\n') {
      std::fill(&text[at + 1], &text[end], ' ');
    }
  }
  return text;
}

void check_size(std::string_view text, YamlUsage& usage, std::string_view name) {
  usage.bytes += text.size();
  if (usage.bytes > max_yaml_size) {
    fail(ErrorCode::InvalidConfig, "{}: {}it is over the limit of 1 MiB", name,
         text.size() > max_yaml_size ? "" : "with the config's other files, ");
  }
  if (std::ranges::count(text, '[') + std::ranges::count(text, '{') > max_brackets) {
    fail(ErrorCode::InvalidConfig, "{}: it opens more than {} brackets", name, max_brackets);
  }
}

// Causes of a syntax error that cannot be seen in an editor, and that the parser does not name.
std::string invisible_cause(std::string_view text) {
  for (const auto& [bytes, cause] : {std::pair{"\n\t", "is indented with a tab; use spaces"},
                                     {"\xC2\xA0", "has a no-break space"}}) {
    const std::size_t at = text.find(bytes);
    if (at == std::string_view::npos) continue;
    return fmt::format(" (line {} {})", 1 + std::ranges::count(text.substr(0, at + 1), '\n'),
                       cause);
  }
  return {};
}

}  // namespace

std::string YamlDocument::locate(const YamlNode& node) const {
  return fmt::format("{}:{}:{}", name, node.line, node.column);
}

void YamlDocument::refuse(const YamlNode& node, std::string_view message) const {
  fail(ErrorCode::InvalidConfig, "{}: {}", locate(node), message);
}

YamlDocument parse_yaml(std::string_view text, YamlUsage& usage, std::string name,
                        std::filesystem::path folder) {
  check_size(text, usage, name);
  YamlDocument document{std::move(name), std::move(folder), std::make_shared<YamlNode>()};
  const std::string source = respelled(as_utf8(text));
  try {
    const YamlNode::Pointer last = TreeBuilder{document, usage}.build(source);
    if (last && last->quoted && ends_inside_quote(source)) {
      document.refuse(*last, "not valid YAML: this quote is never closed");
    }
  } catch (const YAML::Exception& error) {
    document.refuse(node_at(error.mark), "not valid YAML: " + error.msg + invisible_cause(source));
  }
  return document;
}

}  // namespace cubedock::detail
