cubedock_add_test_program(config file_test.cpp setting_test.cpp)
target_link_libraries(test_config PRIVATE cubedock_internals)
add_test(NAME config COMMAND test_config)

if(CUBEDOCK_BUILD_TOOL)
  find_program(CUBEDOCK_PYTEST pytest REQUIRED)
  add_test(NAME config.schema COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(config.schema PROPERTIES
    ENVIRONMENT CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>)
endif()
