# cubedock_add_fatbin(<target> <name> <source> ARCHITECTURES <architecture>... [OPTIONS <flag>...])
#
# Compiles device code and embeds it as the image <name>. An architecture is written as in
# CUDA_ARCHITECTURES, with its suffix: 90a-real is machine code, and 80-virtual is PTX.
function(cubedock_add_fatbin target name source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "ARCHITECTURES;OPTIONS")
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name})
  set(flags ${arg_ARCHITECTURES})
  list(TRANSFORM flags REPLACE "(.+)-real" "-gencode=arch=compute_\\1,code=sm_\\1")
  list(TRANSFORM flags REPLACE "(.+)-virtual" "-gencode=arch=compute_\\1,code=compute_\\1")
  if(CMAKE_COMPILE_WARNING_AS_ERROR)
    list(APPEND flags --Werror=all-warnings)
  endif()

  # ccache handles `nvcc -c` but not `nvcc --fatbin`, so the fatbin is cut out of an object file.
  # It takes -gencode for a debug option, and would then not share results between build folders.
  add_custom_command(
    OUTPUT ${stem}.fatbin
    BYPRODUCTS ${stem}.o
    COMMAND ${CMAKE_COMMAND} -E env --unset=NVCC_PREPEND_FLAGS CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1
            ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE}
            -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 --expt-relaxed-constexpr -DNDEBUG
            -Xfatbin=-compress-all ${flags} ${arg_OPTIONS}
            -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/plugins
            -I${PROJECT_SOURCE_DIR}/core/include
            -MD -MF ${stem}.d -MT ${target}_${name}.fatbin -c ${source} -o ${stem}.o
    COMMAND ${CMAKE_OBJCOPY} -O binary --only-section=.nv_fatbin ${stem}.o ${stem}.fatbin
    DEPENDS ${source}
    DEPFILE ${stem}.d
    COMMENT "Building device code ${name} for ${target}"
    VERBATIM)
  cubedock_embed_image(${target} ${name} ${stem}.fatbin)
endfunction()
