# What the cuda and hip plugins share. Each compiles these sources against its own vendor.hpp.
set(cubedock_cuda_hip_sources
    context.cpp device.cpp driver.cpp events.cpp exported_device.cpp graph.cpp memory.cpp module.cpp
    recorder.cpp stream.cpp transform.cpp user_code.cpp matmul/cost.cpp matmul/few_rows.cpp
    matmul/plan.cpp matmul/tile_kernel.cpp matmul/tiled.cpp matmul/tiny.cpp)
list(TRANSFORM cubedock_cuda_hip_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(cubedock_cuda_hip_images direct tiled transform)

# Compiling and checking users' code needs no driver, so it is built once, and tested without a card.
if(NOT TARGET cubedock_gpu_code)
  add_library(cubedock_gpu_code STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/code/binary.cpp
              ${CMAKE_CURRENT_LIST_DIR}/code/compiler.cpp)
  target_include_directories(cubedock_gpu_code PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(cubedock_gpu_code PUBLIC cubedock::sdk ${CMAKE_DL_LIBS})
endif()

find_package(nlohmann_json 3.8 QUIET)
if(nlohmann_json_FOUND AND NOT TARGET cubedock_amd_code)
  add_library(cubedock_amd_code STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/code/amd_binary.cpp)
  target_link_libraries(cubedock_amd_code PUBLIC cubedock_gpu_code PRIVATE nlohmann_json::nlohmann_json)
endif()

# cubedock_embed_image(<target> <name> <file>): makes a generated file the array that
# CUBEDOCK_DECLARE_IMAGE(<name>) declares.
function(cubedock_embed_image target name file)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/image.c.in ${file}.c @ONLY)
  set_source_files_properties(${file}.c PROPERTIES OBJECT_DEPENDS ${file} SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${file}.c)
endfunction()
