add_executable(custom_kernel main.cpp)
target_link_libraries(custom_kernel PRIVATE cubedock::cubedock)
set_target_properties(custom_kernel PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(backend IN ITEMS cpu vulkan cuda hip)
  if(TARGET cubedock_${backend})
    add_test(NAME custom_kernel.${backend} COMMAND custom_kernel ${backend})
    if(NOT (CUBEDOCK_REQUIRE_PLUGINS AND backend MATCHES "^(cpu|vulkan)$"))
      set_tests_properties(custom_kernel.${backend} PROPERTIES
        SKIP_REGULAR_EXPRESSION "${backend}: cannot start")
    endif()
  endif()
endforeach()
