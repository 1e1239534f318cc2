// The plugin's file, its table, and the life of a backend.
#include "cases/cases.hpp"

#include <cubedock/runtime.hpp>
#include <cubedock/sdk/detail/abi.hpp>

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <fstream>

namespace cubedock::conform {
namespace {

void use_briefly(const Subject& subject) {
  Stream stream{subject};
  const Bytes bytes = pattern(1000, 1);
  stream.expect(stream.upload(bytes).at(), bytes, "memory that was written and read back");
}

/// The sections of an ELF file, which the system's loader has already accepted.
class Sections {
 public:
  explicit Sections(const std::string& path) : file_(path, std::ios::binary) {
    const auto header = read<ElfW(Ehdr)>(0, sizeof(ElfW(Ehdr))).front();
    headers_ = read<ElfW(Shdr)>(header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)));
  }

  /// Calls `visit(entry, the table of its names)` for each entry of that type of section.
  template <class Entry, class Visit>
  void for_each(std::uint32_t type, const Visit& visit) {
    for (const auto& section : headers_) {
      if (section.sh_type != type) continue;
      const auto& table = headers_.at(section.sh_link);
      const auto names = read<char>(table.sh_offset, table.sh_size);
      for (const Entry& entry : read<Entry>(section.sh_offset, section.sh_size)) {
        visit(entry, names.data());
      }
    }
  }

 private:
  template <class T>
  std::vector<T> read(std::streamoff offset, std::uint64_t size) {
    std::vector<T> values(size / sizeof(T));
    file_.seekg(offset).read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
    return values;
  }

  std::ifstream file_;
  std::vector<ElfW(Shdr)> headers_;
};

void exports(Subject& subject) {
  Sections sections{subject.target.file};
  sections.for_each<ElfW(Dyn)>(SHT_DYNAMIC, [](const auto& entry, const char* names) {
    if (entry.d_tag != DT_NEEDED) return;
    const std::string_view library = names + entry.d_un.d_val;
    require(!library.starts_with("libcubedock."), "it links {}", library);
  });
  sections.for_each<ElfW(Sym)>(SHT_DYNSYM, [](const auto& symbol, const char* names) {
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) return;
    const std::string_view name = names + symbol.st_name;
    // Some linkers add _init, _end and the like.
    const bool is_linkers = name.starts_with('_') && !name.starts_with("_Z");
    require(is_linkers || name == "cubedock_plugin_entry",
            "it also exports {}; cubedock_add_plugin() hides such symbols", name);
  });
}

void entry(Subject& subject) {
  void* library = dlopen(subject.target.file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  using Entry = decltype(&cubedock_plugin_entry);
  const Slot<Entry> call{"cubedock_plugin_entry",
                         reinterpret_cast<Entry>(dlsym(library, "cubedock_plugin_entry")),
                         subject.plugin.trail};
  const cubedock_plugin* first = call(subject.host.get());
  const cubedock_plugin before = sdk::detail::current(first);
  require(call(subject.host.get()) != nullptr, "a second call gave NULL");
  const cubedock_plugin after = sdk::detail::current(first);
  require(std::memcmp(&before, &after, sizeof before) == 0, "a second call changed the table");
}

void devices(Subject& subject) {
  for (std::uint64_t i = 0; const auto* given = subject.plugin.device_info(subject.backend, i);
       ++i) {
    subject.note("device {}", i);
    const cubedock_device_info info = sdk::detail::current(given);
    require(info.name != nullptr && *info.name != '\0', "it has no name");
    require(info.kind <= CUBEDOCK_DEVICE_SOFTWARE, "its kind is {}", info.kind);
    require(std::has_single_bit(info.alignment) && info.alignment >= 16, "its alignment is {}",
            info.alignment);
    const std::uint64_t for_arguments = std::max<std::uint64_t>(info.argument_alignment, 1);
    require(std::has_single_bit(for_arguments) && for_arguments <= info.alignment,
            "its argument_alignment is {}, and its alignment {}", for_arguments, info.alignment);
    const std::string name = info.name;
    subject.plugin.device_info(subject.backend, i + 1);
    require(name == given->name, "its description changed when the next one was asked for");
  }
  require(subject.plugin.device_info(subject.backend, ~0ULL) == nullptr,
          "device_info does not give NULL for the index 2^64 - 1");
}

void unknown_option(Subject& subject) {
  const cubedock_parameter option{"no_such_option", "1"};
  cubedock_backend* backend = nullptr;
  const Outcome outcome = subject.plugin.start.attempt(subject.host.get(), &option, 1U, &backend);
  outcome.expect(CUBEDOCK_INVALID_ARGUMENT);
  require(outcome.message.find(option.name) != std::string::npos,
          "the message does not name the option {}: {}", option.name, outcome.message);
}

void unknown_extension(Subject& subject) {
  for (const char* name : {"", "cubedock.", "cubedock.no_such_extension", "cubedock.matmul2"}) {
    require(subject.plugin.extension(subject.device, name) == nullptr, "it gave a table for '{}'",
            name);
  }
}

void use_second_backend(Subject& subject, Sizing host_sizing) try {
  Subject second{subject.target, subject.sample, *subject.plugin.trail, host_sizing};
  use_briefly(second);
  use_briefly(subject);
  second.close();
  subject.note("the first backend, once the second has stopped");
  use_briefly(subject);
} catch (const Refusal& refusal) {
  throw Failure{refusal.message};
}

void runtime(Subject& subject) try {
  const Target& target = subject.target;
  const Runtime runtime{
      Config{.plugins = {{target.file}}, .backends = {{target.table.name, target.options}}}};
  const Device device = runtime.device(fmt::format("{}:{}", target.table.name, subject.index));
  const cubedock::Stream writer = device.create_stream(), reader = device.create_stream();
  const Tensor tensor = writer.upload<float>(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  writer.fill(tensor.sliced(1, 1, 2), 9);
  require(reader.download<float>(tensor.transposed()) == std::vector<float>{1, 4, 9, 9, 3, 6},
          "a tensor that one stream wrote reads back wrong on another");
} catch (const Error& error) {
  throw Failure{error.what()};
}

}  // namespace

Cases backend_cases() {
  return {
      {"backend.open", "A backend starts, and its device opens and holds data.", use_briefly},
      {"backend.exports", "A plugin exports one symbol, and does not link the core.", exports},
      {"backend.entry", "The table from cubedock_plugin_entry stays valid for good.", entry},
      {"backend.devices",
       "device_info gives each device's name, kind and alignment, and NULL past the last.",
       devices},
      {"backend.unknown_option", "start checks the options.", unknown_option},
      {"backend.unknown_extension", "extension gives NULL for what the device lacks.",
       unknown_extension},
      {"backend.twice", "Backends that one plugin has started are independent.",
       [](Subject& subject) { use_second_backend(subject, Sizing::Exact); }},
      {"backend.struct_sizes", rules::sizes,
       [](Subject& subject) { use_second_backend(subject, Sizing::Longer); }},
      {"backend.runtime", "The runtime can choose the backend by name and use it.", runtime},
  };
}

}  // namespace cubedock::conform
