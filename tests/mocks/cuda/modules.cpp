// Modules and launches. The kernels' names, parameters and bounds are read from the real cubins.
#include "cuda/entry.hpp"

#include <elf.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

using namespace cubedock::mock;

namespace {

/// Each record has a format, a tag and two bytes: its value, or in format 4 its payload's size.
void read_records(const char* record, const char* end, Kernel& kernel) {
  constexpr char sized = 4, max_threads = 0x05, parameter = 0x17;
  while (record < end) {
    const char* payload = record + 4;
    if (record[1] == max_threads) {
      const auto sizes = read<std::array<std::uint32_t, 3>>(payload);
      kernel.max_units = std::uint64_t{sizes[0]} * sizes[1] * sizes[2];
    } else if (record[1] == parameter) {
      const std::size_t index = read<std::uint16_t>(payload + 4);
      kernel.parameter_sizes.resize(std::max(kernel.parameter_sizes.size(), index + 1));
      kernel.parameter_sizes[index] = read<std::uint32_t>(payload + 8) >> 18;
    }
    record = payload + (record[0] == sized ? read<std::uint16_t>(record + 2) : 0);
  }
}

unsigned architecture_of(const char* cubin) {
  const auto header = read<Elf64_Ehdr>(cubin);
  return header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
}

std::map<std::string, Kernel> read_cubin(const char* cubin) {
  const auto header = read<Elf64_Ehdr>(cubin);
  const auto section_at = [&](std::size_t index) {
    return read<Elf64_Shdr>(cubin + header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::map<std::string, Kernel> kernels;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    const std::string name = cubin + section_at(header.e_shstrndx).sh_offset + section.sh_name;
    const std::string kernel = name.substr(name.rfind('.') + 1);
    if (name == ".nv.info." + kernel) {
      const char* records = cubin + section.sh_offset;
      read_records(records, records + section.sh_size, kernels[kernel]);
    } else if (name == ".nv.shared." + kernel && section.sh_size != 0) {
      // From sm_90 on, the section includes the KiB that the system takes.
      kernels[kernel].declared_shared_memory =
          section.sh_size - (architecture_of(cubin) >= 90 ? 1024 : 0);
    }
  }
  return kernels;
}

/// A fatbin's machine code or PTX, for one architecture.
struct Entry {
  const char* header;

  [[nodiscard]] bool is_ptx() const { return read<std::uint16_t>(header) == 1; }
  [[nodiscard]] unsigned architecture() const { return read<std::uint32_t>(header + 28); }
  [[nodiscard]] const char* content() const { return header + read<std::uint32_t>(header + 4); }
  [[nodiscard]] const char* end() const { return content() + read<std::uint64_t>(header + 8); }

  [[nodiscard]] std::map<std::string, Kernel> kernels() const {
    const std::size_t packed_size = read<std::uint32_t>(header + 16);
    if (packed_size == 0) return read_cubin(content());
    std::string cubin(read<std::uint64_t>(header + 56), '\0');
    require(ZSTD_decompress(cubin.data(), cubin.size(), content(), packed_size) == cubin.size(),
            "the mock can unpack the fatbin", Status::NotSupported);
    return read_cubin(cubin.data());
  }
};

/// Machine code runs on later cards of its major version, and PTX on all later cards.
bool runs_on(const Card& card, unsigned architecture, bool is_ptx) {
  return architecture <= card.architecture() &&
         (is_ptx || architecture / 10 == card.architecture() / 10);
}

void read_fatbin(const Machine& machine, const char* fatbin, Module& module) {
  std::vector<Entry> entries;
  const char* first = fatbin + read<std::uint16_t>(fatbin + 6);
  for (Entry entry{first}; entry.header < first + read<std::uint64_t>(fatbin + 8);
       entry = {entry.end()}) {
    entries.push_back(entry);
  }
  const auto any_cubin = std::ranges::find(entries, false, &Entry::is_ptx);
  require(any_cubin != entries.end(), "the mock reads kernels from machine code",
          Status::NotSupported);
  const Entry fallback = *any_cubin;

  const bool has_ptx = std::ranges::any_of(entries, &Entry::is_ptx);
  std::erase_if(entries, [&](const Entry& entry) {
    return !runs_on(machine.card(current_device()), entry.architecture(), entry.is_ptx()) ||
           (has_ptx && entry.architecture() > machine.settings.newest_code);
  });
  require(!entries.empty(), "the fatbin has code for the card", Status::NoBinaryForGpu);
  const Entry best = std::ranges::max(entries, {}, [](const Entry& entry) {
    return std::pair{!entry.is_ptx(), entry.architecture()};
  });
  module.code_architecture = best.architecture();
  module.kernels = (best.is_ptx() ? fallback : best).kernels();
}

/// As the driver does. With CUBEDOCK_MOCK_CODE, the PTX and the cubin are left in that folder.
std::string assemble(const char* ptx, const Card& card) {
  const char* kept = std::getenv("CUBEDOCK_MOCK_CODE");
  const std::string stem = (kept != nullptr ? kept : std::filesystem::temp_directory_path()) /
                           ("cubedock-" + std::to_string(getpid()) + "-" +
                            std::to_string(std::hash<std::string_view>{}(ptx)));
  std::ofstream{stem + ".ptx"} << ptx;
  const std::string command = "LD_PRELOAD= '" CUBEDOCK_PTXAS "' -arch=" + std::string{card.target} +
                              " '" + stem + ".ptx' -o '" + stem + ".cubin'";
  const bool is_valid =
      std::system(command.c_str()) == 0;  // NOLINT(*-env33-c, *-command-processor)
  std::ifstream file{stem + ".cubin", std::ios::binary};
  std::string cubin{std::istreambuf_iterator<char>{file}, {}};
  for (const char* ending : {".ptx", ".cubin"}) {
    if (kept == nullptr) std::filesystem::remove(stem + ending);
  }
  require(is_valid, "the PTX is valid for the card", Status::NoBinaryForGpu);
  return cubin;
}

Grid grid_of(const Machine& machine, const CUlaunchConfig& config) {
  Grid grid{{config.gridDimX, config.gridDimY, config.gridDimZ},
            {config.blockDimX, config.blockDimY, config.blockDimZ},
            config.sharedMemBytes};
  for (unsigned index = 0; index < config.numAttrs; ++index) {
    const CUlaunchAttribute& attribute = config.attrs[index];
    require(machine.card(current_device()).major >= 9, "these attributes need sm_90",
            Status::NotSupported);
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      grid.cluster_size = attribute.value.clusterDim.x;
    grid.starts_early |= attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  }
  return grid;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return in_context([&](Machine& m) {
    const auto* bytes = static_cast<const char*>(image);
    Module module;
    module.device = current_device();
    if (std::memcmp(bytes, ELFMAG, SELFMAG) == 0) {
      module.code_architecture = architecture_of(bytes);
      require(runs_on(m.card(module.device), module.code_architecture, false),
              "the cubin is for the card", Status::NoBinaryForGpu);
      module.kernels = read_cubin(bytes);
    } else if (read<std::uint32_t>(bytes) == 0xba55ed50) {
      read_fatbin(m, bytes, module);
    } else {
      module.code_architecture = m.card(module.device).architecture();
      module.kernels = read_cubin(assemble(bytes, m.card(module.device)).data());
    }
    give(handle, m.objects.create<Module>(module.device) = module);
  });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleUnload(CUmodule module) {
  return releasing([&](Machine& m) { m.unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  return in_context([&](Machine& m) {
    Function& function = m.function(m.objects.get<Module>(module), name);
    // More than 48 KiB must be asked for.
    function.allowed_shared_memory = std::max(function.allowed_shared_memory,
                                              48 * 1024 - function.kernel.declared_shared_memory);
    give(handle, function);
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return in_context([&](Machine& m) {
    const auto& function = m.objects.get<Function>(handle);
    const std::map<CUfunction_attribute, std::uint64_t> known{
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function.kernel.max_units},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.kernel.declared_shared_memory},
        {CU_FUNC_ATTRIBUTE_PTX_VERSION, function.code_architecture}};
    require(known.contains(attribute), "the mock knows the attribute", Status::NotSupported);
    *value = static_cast<int>(known.at(attribute));
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return in_context([&](Machine& m) {
    auto& function = m.objects.get<Function>(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            "the mock knows the attribute", Status::NotSupported);
    require(value >= 0 && value + function.kernel.declared_shared_memory <=
                              m.card(function.device).shared_memory_size(),
            "a kernel's shared memory fits the card");
    function.allowed_shared_memory = value;
  });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t*,
                            std::size_t* size) {
  return in_context([&](Machine& m) {
    const auto& sizes = m.objects.get<Function>(function).kernel.parameter_sizes;
    require(index < sizes.size(), "the kernel has the parameter");
    *size = sizes[index];
  });
}

CUresult cuOccupancyMaxActiveClusters(int* count, CUfunction, const CUlaunchConfig* config) {
  return in_context([&](Machine& m) {
    constexpr unsigned group = 16;  // A cluster lies within one group of multiprocessors.
    const unsigned all = m.card(current_device()).multiprocessors;
    const unsigned size = grid_of(m, *config).cluster_size;
    *count = static_cast<int>(all / group * (group / size) + all % group / size);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void**) {
  return in_context([&](Machine& m) {
    m.launch(m.stream(config->hStream), m.objects.get<Function>(function), grid_of(m, *config),
             arguments);
  });
}
