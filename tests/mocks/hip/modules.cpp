// Modules and launches. The kernels' names, parameters and bounds are read from the real code.
#include "cuda_hip/code/binary.hpp"
#include "hip/entry.hpp"

#include <elf.h>
#include <nlohmann/json.hpp>

#include <cstring>

using namespace cubedock::mock;

namespace {

/// The runtime is given no size. A code object ends with its table of sections.
std::string_view whole_object(const char* start) {
  require(std::memcmp(start, ELFMAG, SELFMAG) == 0, "the image is a code object",
          Status::InvalidImage);
  const auto header = read<Elf64_Ehdr>(start);
  return {start, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};
}

std::string_view object_for(std::string_view target, const char* image) {
  constexpr std::string_view bundle = "__CLANG_OFFLOAD_BUNDLE__";
  if (std::strncmp(image, bundle.data(), bundle.size()) != 0) return whole_object(image);
  const char* entry = image + bundle.size() + 8;
  for (auto left = read<std::uint64_t>(image + bundle.size()); left > 0; --left) {
    const auto [offset, size, name_size] = read<std::array<std::uint64_t, 3>>(entry);
    if (std::string_view{entry + 24, name_size}.ends_with(target)) return {image + offset, size};
    entry += 24 + name_size;
  }
  throw Failure{Status::NoBinaryForGpu, "the bundle has code for the card"};
}

nlohmann::json metadata_of(std::string_view object) {
  constexpr unsigned amd_machine = 224;
  const char* note = cubedock::gpu::read_elf(object, amd_machine, "a code object").front().data();
  const auto header = read<Elf64_Nhdr>(note);
  const char* content = note + sizeof header + (header.n_namesz + 3) / 4 * 4;
  return nlohmann::json::from_msgpack(content, content + header.n_descsz);
}

Kernel kernel_of(const nlohmann::json& described) {
  Kernel kernel{
      {}, described.at(".max_flat_workgroup_size"), described.at(".group_segment_fixed_size")};
  for (const nlohmann::json& argument : described.value(".args", nlohmann::json::array())) {
    if (argument.at(".value_kind").get<std::string>().starts_with("hidden_")) continue;
    kernel.parameter_sizes.push_back(argument.at(".size"));
  }
  return kernel;
}

}  // namespace

hipError_t hipModuleLoadData(hipModule_t* handle, const void* image) {
  return on_device([&](Machine& m) {
    const std::string& other = m.settings.code_target;
    const std::string target{other.empty() ? m.card(current_device()).target : other};
    const auto metadata = metadata_of(object_for(target, static_cast<const char*>(image)));
    require(
        metadata.at("amdhsa.target").get<std::string>().find("--" + target) != std::string::npos,
        "the code is for the card", Status::NoBinaryForGpu);
    auto& module = m.objects.create<Module>(current_device());
    for (const auto& kernel : metadata.at("amdhsa.kernels")) {
      module.kernels[kernel.at(".name").get<std::string>()] = kernel_of(kernel);
    }
    give(handle, module);
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return at_any_time([&](Machine& m) { m.unload(module); });
}

hipError_t hipModuleGetFunction(hipFunction_t* handle, hipModule_t module, const char* name) {
  return on_device([&](Machine& m) {
    Function& function = m.function(m.objects.get<Module>(module), name);
    function.allowed_shared_memory =
        m.card(function.device).shared_memory_size() - function.kernel.declared_shared_memory;
    give(handle, function);
  });
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  return on_device([&](Machine& m) {
    const Kernel& kernel = m.objects.get<Function>(function).kernel;
    const bool is_units = attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    require(is_units || attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            "the mock knows the attribute", Status::NotSupported);
    *value = static_cast<int>(is_units ? kernel.max_units : kernel.declared_shared_memory);
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned cubes_x, unsigned cubes_y,
                                 unsigned cubes_z, unsigned units_x, unsigned units_y,
                                 unsigned units_z, unsigned shared_memory_size, hipStream_t stream,
                                 void** arguments, void**) {
  return on_device([&](Machine& m) {
    require(m.stream(stream).device == current_device(), "the stream's device is current",
            Status::InvalidDevice);
    require(std::uint64_t{cubes_x} * units_x <= UINT32_MAX, "an axis has fewer than 2^32 units");
    m.launch(m.stream(stream), m.objects.get<Function>(function),
             {{cubes_x, cubes_y, cubes_z}, {units_x, units_y, units_z}, shared_memory_size},
             arguments);
  });
}
