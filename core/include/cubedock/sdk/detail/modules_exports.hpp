// The C table over the classes of modules.hpp. Private to the SDK.
#pragma once

#include <cubedock/sdk/detail/handles.hpp>

namespace cubedock::sdk::detail {

inline Code from_abi(const cubedock_code* given) {
  const cubedock_code code = current(given);
  return {code.format,
          code.name,
          {static_cast<const char*>(code.content), code.size},
          from_abi(code.definitions, code.definition_count),
          from_abi(code.headers, code.header_count),
          {code.options, code.options + code.option_count}};
}

inline constexpr cubedock_modules_extension modules_table{
    .struct_size = sizeof(cubedock_modules_extension),
    .format = [](auto* device, auto index) -> const cubedock_code_format* {
      const auto& formats = as<OpenDevice>(device).exported_formats;
      return index < formats.size() ? &formats[index] : nullptr;
    },
    .compile =
        [](auto* device, auto* source, auto give_binary, void* context, auto* error) {
          return guarded(error, [&] {
            const Code code = from_abi(source);
            const auto [format, content] = as<OpenDevice>(device).loader->compile(code);
            const cubedock_code binary =
                plain_code(format.c_str(), code.name.c_str(), content.c_str(), content.size());
            give_binary(context, &binary);
          });
        },
    .load =
        [](auto* device, auto* binary, auto** module, auto* error) {
          return guarded(
              error, [&] { give(as<OpenDevice>(device).loader->load(from_abi(binary)), module); });
        },
    .unload = destroy<cubedock_module>,
    .create_kernel =
        [](auto* module, auto* name, auto** kernel, auto* error) {
          return guarded(error, [&] { give(as<Module>(module).create_kernel(name), kernel); });
        },
    .destroy_kernel = destroy<cubedock_kernel>,
    .launch =
        [](auto* stream, auto* kernel, auto* launch, auto* error) {
          return guarded(error, [&] {
            as<Kernel>(kernel).launch(as<Stream>(stream), Launch{current(launch)});
          });
        },
    .find_compiler =
        [](auto* device, auto* format, auto give_path, void* context, auto* error) {
          return guarded(error, [&] {
            give_path(context, as<OpenDevice>(device).loader->find_compiler(format).c_str());
          });
        },
};

}  // namespace cubedock::sdk::detail
