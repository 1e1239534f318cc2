find_package(Vulkan 1.4.311 QUIET GLOBAL COMPONENTS glslc)
find_path(CUBEDOCK_SHADERC_INCLUDE_DIR shaderc/shaderc.h HINTS ${Vulkan_INCLUDE_DIR})
if(NOT Vulkan_FOUND OR NOT Vulkan_glslc_FOUND OR NOT CUBEDOCK_SHADERC_INCLUDE_DIR)
  cubedock_skip_plugin(
    "it needs Vulkan's loader, its headers from 1.4.311 on, glslc and shaderc's headers")
endif()
find_path(CUBEDOCK_SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp11 HINTS ${Vulkan_INCLUDE_DIR})
if(CUBEDOCK_SPIRV_INCLUDE_DIR) # The headers state no release, so this looks for the newest name used.
  file(STRINGS ${CUBEDOCK_SPIRV_INCLUDE_DIR}/spirv/unified1/spirv.hpp11 has_bf16
       REGEX "BFloat16TypeKHR =")
endif()
if(NOT has_bf16)
  cubedock_skip_plugin("it needs the SPIR-V headers from 1.4.313 on")
endif()

# embed_shader(<name> <source> <Vulkan version> <flag>...): makes it known to find_shader().
function(embed_shader name source version)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  add_custom_command(OUTPUT ${words}
    COMMAND Vulkan::glslc --target-env=vulkan${version} -Werror -mfmt=c ${ARGN}
            -MD -MF ${words}.d -o ${words} ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.comp
    DEPENDS kernels/${source}.comp
    DEPFILE ${words}.d
    COMMENT "Compiling the shader ${name}")
  set(shaders ${shaders} ${words} PARENT_SCOPE)
  set(shader_cases "${shader_cases}  static constexpr std::uint32_t ${name}[] =
#include \"${name}.inc\"
  ;
  if (name == \"${name}\") return ${name};
" PARENT_SCOPE)
endfunction()

embed_shader(transform transform 1.2)
embed_shader(repack repack 1.2)
foreach(sum IN ITEMS f32 f64 i32)
  string(TOUPPER SUM_${sum} macro)
  foreach(kernel IN ITEMS tiled few_rows reduce)
    embed_shader(${kernel}_${sum} ${kernel} 1.2 -D${macro})
  endforeach()
endforeach()
foreach(input IN ITEMS f16 bf16 i8)
  string(TOUPPER INPUT_${input} macro)
  foreach(kernel IN ITEMS coopmat coopmat2)
    embed_shader(${kernel}_${input} ${kernel} 1.3 -D${macro})
  endforeach()
endforeach()
embed_shader(streamed streamed 1.3)
embed_shader(streamed_narrow streamed_narrow 1.3)
embed_shader(fragment_order fragment_order 1.3)
configure_file(shaders.cpp.in shaders.cpp @ONLY)

cubedock_add_plugin(cubedock_vulkan
  device.cpp memory.cpp plugin.cpp stream.cpp transform.cpp
  commands/command_list.cpp commands/command_sink.cpp commands/descriptors.cpp
  commands/pipelines.cpp commands/scheduler.cpp commands/submissions.cpp commands/timeline.cpp
  driver/adapter.cpp driver/api.cpp driver/context.cpp driver/features.cpp driver/instance.cpp
  driver/kernel_target.cpp driver/vendors.cpp
  matmul/coopmat.cpp matmul/coopmat2.cpp matmul/cost.cpp matmul/few_rows.cpp matmul/kernel.cpp
  matmul/fitted/correction.cpp matmul/parameters.cpp
  matmul/passes.cpp matmul/plan.cpp matmul/streamed.cpp matmul/tiled.cpp
  modules/compiler.cpp modules/module.cpp modules/signature.cpp modules/spirv.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/shaders.cpp ${shaders})
target_include_directories(cubedock_vulkan PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ..)
target_include_directories(cubedock_vulkan SYSTEM
  PRIVATE ${CUBEDOCK_SHADERC_INCLUDE_DIR} ${CUBEDOCK_SPIRV_INCLUDE_DIR})
target_link_libraries(cubedock_vulkan
  PRIVATE Vulkan::Vulkan fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# Vulkan's structures are meant to be left zero wherever a field is not named.
target_compile_options(cubedock_vulkan PRIVATE -Wno-missing-field-initializers)
