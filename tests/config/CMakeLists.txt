cubedock_add_test_program(config file_test.cpp setting_test.cpp)
target_link_libraries(test_config PRIVATE cubedock_config cubedock_support)
add_test(NAME config COMMAND test_config)
