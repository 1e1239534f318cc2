#include "cuda_hip/code/binary.hpp"
#include "cuda_hip/code/bytes.hpp"

#include <elf.h>
#include <nlohmann/json.hpp>

namespace cubedock::gpu {
namespace {

using Json = nlohmann::json;

constexpr unsigned amd_machine = 224;
constexpr unsigned amd_metadata_note = 32;

/// Stops the parser, which calls itself for each level, before damaged bytes can fill the stack.
struct DepthLimit {
  int levels_left = 32;

  bool start_object(std::size_t /*size*/) { return --levels_left > 0; }
  bool start_array(std::size_t /*size*/) { return --levels_left > 0; }
  bool end_object() { return ++levels_left > 0; }
  bool end_array() { return ++levels_left > 0; }
  static bool parse_error(const auto&...) { return false; }
  static bool null() { return true; }
  static bool key(const auto&) { return true; }
  static bool binary(const auto&) { return true; }
  static bool boolean(const auto&) { return true; }
  static bool string(const auto&) { return true; }
  static bool number_float(const auto&...) { return true; }
  static bool number_integer(const auto&) { return true; }
  static bool number_unsigned(const auto&) { return true; }
};

/// The metadata is in MessagePack.
void add_kernels(std::string_view metadata, Signatures& found) try {
  if (DepthLimit limit; !Json::sax_parse(metadata, &limit, Json::input_format_t::msgpack)) {
    refuse_code("it is damaged: its metadata is malformed");
  }
  const Json document = Json::from_msgpack(metadata);
  for (const Json& kernel : document.value("amdhsa.kernels", Json::array())) {
    Signature signature;
    for (const Json& argument : kernel.value(".args", Json::array())) {
      // The runtime passes the hidden ones itself.
      if (argument.at(".value_kind").get<std::string>().starts_with("hidden_")) continue;
      signature.push_back(argument.at(".size").get<std::uint64_t>());
    }
    found[kernel.at(".name").get<std::string>()] = signature;
  }
} catch (const Json::exception& error) {
  refuse_code(std::string{"it is damaged: its metadata is malformed: "} + error.what());
}

void add_code_object(std::string_view object, Signatures& found) {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (const std::string_view notes : read_elf(object, amd_machine, "an AMD code object")) {
    for (std::uint64_t offset = 0; offset < notes.size();) {
      const auto note = read_at<Elf64_Nhdr>(notes, offset);
      offset += sizeof note + padded(note.n_namesz);
      if (note.n_type == amd_metadata_note) {
        add_kernels(part_of(notes, offset, note.n_descsz), found);
      }
      offset += padded(note.n_descsz);
    }
  }
}

struct BundleEntry {
  std::uint64_t offset, size, name_size;
};

}  // namespace

Signatures read_amd_signatures(std::string_view bytes) {
  constexpr std::string_view bundle = "__CLANG_OFFLOAD_BUNDLE__";
  if (bytes.starts_with("CCOB")) refuse_code("it is compressed: leave out --offload-compress");
  Signatures found;
  if (bytes.starts_with(bundle)) {
    std::uint64_t offset = bundle.size() + sizeof offset;
    for (auto left = read_at<std::uint64_t>(bytes, bundle.size()); left > 0; --left) {
      const auto entry = read_at<BundleEntry>(bytes, offset);
      const std::string_view name = part_of(bytes, offset + sizeof entry, entry.name_size);
      const std::string_view object = part_of(bytes, entry.offset, entry.size);
      if (!name.starts_with("host-")) add_code_object(object, found);
      offset += sizeof entry + name.size();
    }
  } else {
    add_code_object(bytes, found);
  }
  if (found.empty()) refuse_code("it has no kernel");
  return found;
}

}  // namespace cubedock::gpu
