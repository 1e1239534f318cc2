file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubedock_add_test_program(operations ${sources} ../backends/support/devices.cpp
                          ../backends/support/main.cpp)
target_include_directories(test_operations PRIVATE ../backends)
target_link_libraries(test_operations PRIVATE cubedock::cubedock)
cubedock_test_on_each_backend(operations test_operations)
