set(CUBEDOCK_HIP_FLAGS "" CACHE STRING "Further flags for the compiler of AMD code")

# Compiles device code into a code object for each target, and embeds them as a bundle. That is
# written by the assembler, since clang's own bundler is packaged apart from the compiler.
function(cubedock_add_code_objects target name source)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET CUBEDOCK_HIP_INCLUDE_DIR PARENT_PATH rocm)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name})
  separate_arguments(flags UNIX_COMMAND "${CUBEDOCK_HIP_FLAGS}")
  if(CMAKE_COMPILE_WARNING_AS_ERROR)
    list(APPEND flags -Werror)
  endif()
  foreach(card IN LISTS cubedock_hip_cards)
    set(object ${stem}_${card}.o)
    # A kernel has a stack frame only where it spills registers or indexes an array in them.
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1
              ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUBEDOCK_HIP_COMPILER} -x hip --cuda-device-only
              --no-gpu-bundle-output --offload-arch=${card} -mcode-object-version=5
              -std=c++20 -O2 -DNDEBUG
              -D__HIP_PLATFORM_AMD__ -Wall -Wextra -Wframe-larger-than=1 ${flags}
              --rocm-path=${rocm} --rocm-device-lib-path=${CUBEDOCK_HIP_BITCODE_DIR}
              -idirafter ${CUBEDOCK_HIP_INCLUDE_DIR} -I${CMAKE_CURRENT_SOURCE_DIR}
              -I${PROJECT_SOURCE_DIR}/plugins -I${PROJECT_SOURCE_DIR}/core/include
              -MD -MF ${object}.d -MT ${target}_${name}_${card}.o -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building device code ${name} for ${card}"
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  list(LENGTH objects count)
  list(JOIN cubedock_hip_cards ", " cards)
  configure_file(bundle.c.in ${stem}.c @ONLY)
  set_source_files_properties(${stem}.c PROPERTIES
    OBJECT_DEPENDS "${objects}" SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${stem}.c)
endfunction()

cubedock_add_hip_plugin(cubedock_hip AMD modules.cpp)
foreach(image IN LISTS cubedock_cuda_hip_images)
  cubedock_add_code_objects(cubedock_hip ${image} ../cuda_hip/kernels/${image}.cu)
endforeach()
cubedock_add_code_objects(cubedock_hip matrix kernels/matrix.cu)
