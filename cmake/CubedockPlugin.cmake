# A plugin shares the libstdc++ of the program that loads it, which may be as old as GCC 12's. So one
# that is built against a newer libstdc++ gets a hidden copy of that. The plugin ABI is C, and no
# object or exception passes between the two.
function(_cubedock_suit_older_libstdcxx target)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(CUBEDOCK_SHARED_LIBSTDCXX OR NOT "CXX" IN_LIST languages)
    return()
  endif()
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_QUIET ON)
  set(probe "#include <string>
    static_assert(_GLIBCXX_RELEASE > 12);
    int main(int, char** words) { return std::string{words[0]}.empty(); }")
  check_cxx_source_compiles("${probe}" CUBEDOCK_LIBSTDCXX_IS_NEWER)
  if(NOT CUBEDOCK_LIBSTDCXX_IS_NEWER)
    return()
  endif()
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++)
  check_cxx_source_compiles("${probe}" CUBEDOCK_LIBSTDCXX_IS_STATIC)
  if(NOT CUBEDOCK_LIBSTDCXX_IS_STATIC)
    message(WARNING "${target} will load only where libstdc++ is as new as this compiler's. Install "
                    "libstdc++.a, or set CUBEDOCK_SHARED_LIBSTDCXX to accept that.")
    return()
  endif()
  target_link_options(${target} PRIVATE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
  # libgcc's newer arithmetic too. The unwinder is not in this archive, and stays the process's.
  target_link_libraries(${target} PRIVATE $<$<LINK_LANGUAGE:CXX>:gcc>)
endfunction()

# cubedock_add_plugin(<target> <source>...)
#
# A loadable module <target>.so that sees the SDK, exports only its entry point and leaves no
# symbol undefined.
function(cubedock_add_plugin target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_exports.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE cubedock::sdk)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS ${exports})
  _cubedock_suit_older_libstdcxx(${target})
endfunction()
