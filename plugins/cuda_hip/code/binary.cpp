#include "cuda_hip/code/binary.hpp"

#include "cuda_hip/code/bytes.hpp"

#include <elf.h>

namespace cubedock::gpu {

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

void check_nvidia_binary(std::string_view bytes) {
  constexpr unsigned nvidia_machine = 190;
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

}  // namespace cubedock::gpu
