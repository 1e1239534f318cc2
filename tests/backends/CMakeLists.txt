cubedock_add_test_program(backends support/devices.cpp support/main.cpp)
target_include_directories(test_backends PRIVATE .)
target_link_libraries(test_backends PRIVATE cubedock::cubedock)
include(runtime_tests.cmake OPTIONAL)

# The toolchain has a device for cpu and, in lavapipe, for vulkan. The others need hardware.
foreach(backend IN LISTS CUBEDOCK_PLUGINS)
  add_test(NAME backends.${backend} COMMAND test_backends)
  if(CUBEDOCK_REQUIRE_PLUGINS AND backend MATCHES "^(cpu|vulkan)$")
    set_tests_properties(backends.${backend} PROPERTIES
      ENVIRONMENT CUBEDOCK_TEST_DEVICES=${backend})
  else()
    set_tests_properties(backends.${backend} PROPERTIES
      ENVIRONMENT CUBEDOCK_TEST_DEVICES=${backend}?
      SKIP_REGULAR_EXPRESSION "skipped: ${backend} cannot start")
  endif()
endforeach()
