find_package(Vulkan REQUIRED COMPONENTS glslc)

# The oldest SPIR-V declares buffers and local sizes in other ways than the newest.
add_custom_command(OUTPUT scale.inc
  COMMAND Vulkan::glslc --target-env=vulkan1.0 -O -mfmt=c -o scale.inc
          ${CMAKE_CURRENT_SOURCE_DIR}/scale.comp
  DEPENDS scale.comp)

cubedock_add_test_program(vulkan
  ../backends/support/devices.cpp ../backends/support/main.cpp
  ../backends/matmul/trial.cpp
  backlog_test.cpp interposed.cpp language_floats_test.cpp language_test.cpp native_test.cpp
  other_cards_test.cpp shader_test.cpp subnormals_test.cpp scale.inc)
target_include_directories(test_vulkan PRIVATE ../backends ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(test_vulkan
  PRIVATE cubedock::cubedock cubedock_reference Vulkan::Vulkan ${CMAKE_DL_LIBS})
target_compile_options(test_vulkan PRIVATE -Wno-missing-field-initializers)
add_dependencies(test_vulkan cubedock_vulkan)

add_test(NAME vulkan COMMAND test_vulkan)
# lavapipe's memory is unified. This gives it the staging and the sparse buffers of a discrete GPU.
add_test(NAME backends.vulkan.discrete COMMAND test_backends
  "[transfer]~a copy crosses*,unmapping*,all memory comes back*,a kernel takes views*")
set_tests_properties(backends.vulkan.discrete PROPERTIES
  ENVIRONMENT CUBEDOCK_TEST_OPTIONS=unified_memory=false)
foreach(test IN ITEMS vulkan backends.vulkan.discrete)
  if(CUBEDOCK_REQUIRE_PLUGINS)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT CUBEDOCK_TEST_DEVICES=vulkan)
  else()
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT CUBEDOCK_TEST_DEVICES=vulkan?)
    set_property(TEST ${test} PROPERTY SKIP_REGULAR_EXPRESSION "skipped: vulkan cannot start")
  endif()
endforeach()

find_program(CUBEDOCK_PYTEST pytest REQUIRED)
add_test(NAME vulkan.shaders COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_shaders.py)
set_tests_properties(vulkan.shaders PROPERTIES
  ENVIRONMENT CUBEDOCK_SHADERS=${PROJECT_BINARY_DIR}/plugins/vulkan)
