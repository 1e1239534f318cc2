# Compiles device code into a bundle with a code object for each target, and embeds it.
function(cubedock_add_code_objects target name source)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET CUBEDOCK_HIP_INCLUDE_DIR PARENT_PATH rocm)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name})
  list(TRANSFORM CUBEDOCK_HIP_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE flags)
  if(CMAKE_COMPILE_WARNING_AS_ERROR)
    list(APPEND flags -Werror)
  endif()
  # A kernel has a stack frame only where it spills registers or indexes an array in them.
  add_custom_command(
    OUTPUT ${stem}.o
    COMMAND ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1
            ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUBEDOCK_HIP_COMPILER} -x hip --cuda-device-only
            -std=c++20 -O2 -DNDEBUG -D__HIP_PLATFORM_AMD__
            -Wall -Wextra -Wframe-larger-than=1 ${flags}
            --rocm-path=${rocm} --rocm-device-lib-path=${CUBEDOCK_HIP_BITCODE_DIR}
            -idirafter ${CUBEDOCK_HIP_INCLUDE_DIR} -I${CMAKE_CURRENT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/plugins -I${PROJECT_SOURCE_DIR}/core/include
            -MD -MF ${stem}.d -MT ${target}_${name}.o -c ${source} -o ${stem}.o
    DEPENDS ${source}
    DEPFILE ${stem}.d
    COMMENT "Building device code ${name} for ${target}"
    VERBATIM)
  cubedock_embed_image(${target} ${name} ${stem}.o)
endfunction()

function(cubedock_add_hip_platform target)
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_AMD__)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  foreach(image IN LISTS cubedock_common_images)
    cubedock_add_code_objects(${target} ${image} ../common/kernels/${image}.cu)
  endforeach()
  cubedock_add_code_objects(${target} matrix kernels/matrix.cu)
endfunction()
