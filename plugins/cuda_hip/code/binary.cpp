#include "cuda_hip/code/binary.hpp"

#include "cuda_hip/code/bytes.hpp"
#include "cuda_hip/code/message_pack.hpp"

#include <elf.h>

namespace cubedock::gpu {
namespace {

constexpr unsigned nvidia_machine = 190;
constexpr unsigned amd_machine = 224;
constexpr unsigned amd_metadata_note = 32;

/// Checks an ELF file, and gives its sections of notes.
std::vector<std::string_view> read_elf(std::string_view bytes, unsigned machine, const char* kind) {
  const auto header = bytes.starts_with(ELFMAG) ? read_at<Elf64_Ehdr>(bytes, 0) : Elf64_Ehdr{};
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != machine) {
    refuse_code(std::string{"it is not "} + kind);
  }
  if (header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shstrndx >= header.e_shnum) {
    refuse_code("it is damaged: its table of sections is malformed");
  }
  for (std::uint64_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(bytes, header.e_phoff + index * header.e_phentsize);
    part_of(bytes, segment.p_offset, segment.p_filesz);
  }
  std::vector<std::string_view> notes;
  for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
    const auto section = read_at<Elf64_Shdr>(bytes, header.e_shoff + index * header.e_shentsize);
    // A vendor's own kinds of section may also take no room in the file.
    if (section.sh_type == SHT_NOBITS || section.sh_type >= SHT_LOPROC) continue;
    const std::string_view content = part_of(bytes, section.sh_offset, section.sh_size);
    if (section.sh_type == SHT_NOTE) notes.push_back(content);
  }
  return notes;
}

Signature read_arguments(MessagePack& metadata) {
  Signature signature;
  metadata.for_each([&] {
    std::uint64_t size = 0;
    bool is_hidden = false;  // The runtime passes those itself.
    metadata.for_each_key([&](std::string_view key) {
      if (key == ".size") size = metadata.number();
      if (key == ".value_kind") is_hidden = metadata.text().starts_with("hidden_");
    });
    if (!is_hidden) signature.push_back(size);
  });
  return signature;
}

void add_kernels(MessagePack metadata, Signatures& found) {
  metadata.for_each_key([&](std::string_view section) {
    if (section != "amdhsa.kernels") return;
    metadata.for_each([&] {
      std::string name;
      Signature signature;
      metadata.for_each_key([&](std::string_view key) {
        if (key == ".name") name = metadata.text();
        if (key == ".args") signature = read_arguments(metadata);
      });
      found[name] = signature;
    });
  });
}

void add_code_object(std::string_view object, Signatures& found) {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (const std::string_view notes : read_elf(object, amd_machine, "an AMD code object")) {
    for (std::uint64_t offset = 0; offset < notes.size();) {
      const auto note = read_at<Elf64_Nhdr>(notes, offset);
      offset += sizeof note + padded(note.n_namesz);
      if (note.n_type == amd_metadata_note) {
        add_kernels(MessagePack{part_of(notes, offset, note.n_descsz)}, found);
      }
      offset += padded(note.n_descsz);
    }
  }
}

struct BundleEntry {
  std::uint64_t offset, size, name_size;
};

}  // namespace

void check_nvidia_binary(std::string_view bytes) {
  if (!bytes.starts_with("\x50\xed\x55\xba")) {
    read_elf(bytes, nvidia_machine, "a cubin or a fatbin");
    return;
  }
  // The size of the fatbin's own header is at byte 6, and that of an entry's at byte 4.
  std::string_view entries =
      part_of(bytes, read_at<std::uint16_t>(bytes, 6), read_at<std::uint64_t>(bytes, 8));
  do {
    const auto header_size = read_at<std::uint32_t>(entries, 4);
    if (header_size < 16) refuse_code("it is damaged: an entry of the fatbin is malformed");
    entries.remove_prefix(header_size +
                          part_of(entries, header_size, read_at<std::uint64_t>(entries, 8)).size());
  } while (!entries.empty());
}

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
