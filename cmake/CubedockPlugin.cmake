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
endfunction()
