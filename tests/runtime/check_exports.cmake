# A plugin exports its entry point alone, and does not link the core.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${PLUGIN}
  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols STREQUAL "cubedock_plugin_entry")
  message(FATAL_ERROR "${PLUGIN} exports:\n${symbols}")
endif()

execute_process(COMMAND ${READELF} --dynamic ${PLUGIN}
  OUTPUT_VARIABLE needs COMMAND_ERROR_IS_FATAL ANY)
if(needs MATCHES "NEEDED[^\n]*libcubedock")
  message(FATAL_ERROR "${PLUGIN} links the core")
endif()
