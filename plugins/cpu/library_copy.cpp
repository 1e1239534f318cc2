#include "cpu/library_copy.hpp"

#include <cubedock/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <system_error>

namespace cubedock::cpu {
namespace {

[[noreturn]] void refuse(const std::string& path, std::string_view reason) {
  throw Error(ErrorCode::InvalidArgument, fmt::format("{}: {}", path, reason));
}

std::string read_image(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse(path, error.message());
  std::string image(size, '\0');
  if (!std::ifstream{path, std::ios::binary}.read(image.data(), std::ssize(image))) {
    refuse(path, "it cannot be read");
  }
  return image;
}

template <class Record>
std::optional<Record> record_at(const std::string& image, std::uint64_t offset) {
  Record record{};
  if (offset > image.size() || image.size() - offset < sizeof record) return std::nullopt;
  std::memcpy(&record, &image[offset], sizeof record);
  return record;
}

/// The system's loader checks everything else, but crashes on a file that ends within a segment.
bool is_whole(const std::string& image, const ElfW(Ehdr) & header) {
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = record_at<ElfW(Phdr)>(image, header.e_phoff + i * header.e_phentsize);
    if (segment && segment->p_type == PT_LOAD &&
        segment->p_offset + segment->p_filesz > image.size()) {
      return false;
    }
  }
  return true;
}

/// GCC marks inline variables as unique in the process, so a new build would get the old values.
void weaken_unique_symbols(std::string& image, const ElfW(Ehdr) & header) {
  for (std::uint64_t i = 0; i < header.e_shnum; ++i) {
    const auto section = record_at<ElfW(Shdr)>(image, header.e_shoff + i * header.e_shentsize);
    if (!section || section->sh_type != SHT_DYNSYM) continue;
    for (std::uint64_t at = 0; at < section->sh_size; at += sizeof(ElfW(Sym))) {
      auto symbol = record_at<ElfW(Sym)>(image, section->sh_offset + at);
      if (!symbol) break;
      if (ELF64_ST_BIND(symbol->st_info) != STB_GNU_UNIQUE) continue;
      symbol->st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol->st_info));
      std::memcpy(&image[section->sh_offset + at], &*symbol, sizeof *symbol);
    }
  }
}

/// The loader knows a library by its path, and descriptors are reused. So the path also spells out
/// the inode's bits, in steps that lead nowhere.
std::string unique_path_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  std::string path =
      fmt::format("/proc/{}/fd/", std::filesystem::read_symlink("/proc/self").string());
  for (auto bits = status.st_ino; bits != 0; bits >>= 1U) path += (bits & 1U) != 0 ? "./" : "/";
  return path + std::to_string(descriptor);
}

/// Binding now turns a missing symbol into an error here, and not a crash later.
Library open_library(const std::string& path) {
  return {dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose};
}

}  // namespace

Library load_library_copy(const std::string& path) {
  std::string image = read_image(path);
  if (const auto header = record_at<ElfW(Ehdr)>(image, 0); header && image.starts_with(ELFMAG)) {
    if (!is_whole(image, *header)) {
      refuse(path, fmt::format("it is cut short: it ends after {} bytes", image.size()));
    }
    weaken_unique_symbols(image, *header);
  }

  const std::string name = std::filesystem::path{path}.filename().string().substr(0, 200);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy{
      fdopen(memfd_create(name.c_str(), MFD_CLOEXEC), "w"), std::fclose};
  if (!copy || std::fwrite(image.data(), 1, image.size(), copy.get()) != image.size() ||
      std::fflush(copy.get()) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot copy " + path};
  }
  const std::string copy_path = unique_path_of(fileno(copy.get()));
  if (Library library = open_library(copy_path)) return library;

  // Only the file itself finds the libraries that lie beside it, and the copy can then share them.
  const Library original = open_library(path);
  if (!original) throw Error(ErrorCode::InvalidArgument, dlerror());
  Library library = open_library(copy_path);
  if (!library) refuse(path, dlerror());
  return library;
}

}  // namespace cubedock::cpu
