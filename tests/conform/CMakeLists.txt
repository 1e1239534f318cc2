set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-conform)
set(examples ${PROJECT_SOURCE_DIR}/examples)

# tests/cli/test_conform.py runs the suite on these.
cubedock_add_plugin(conform_faulty faulty.cpp)
target_include_directories(conform_faulty PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/src)
target_link_libraries(conform_faulty PRIVATE ${CMAKE_DL_LIBS})
cubedock_add_plugin(conform_own_kernel own_kernel.cpp)
target_link_libraries(conform_own_kernel PRIVATE ${CMAKE_DL_LIBS})

cubedock_add_plugin(conform_plain ${examples}/plugin-c/plugin.c)

add_library(conform_linked MODULE ${examples}/plugin-c/plugin.c)
target_link_libraries(conform_linked PRIVATE cubedock::cubedock)
target_link_options(conform_linked PRIVATE LINKER:--no-as-needed)

add_library(conform_exposed MODULE ${examples}/plugin-c/plugin.c)
target_link_libraries(conform_exposed PRIVATE cubedock::sdk)
target_link_options(conform_exposed PRIVATE LINKER:--defsym=helper=cubedock_plugin_entry)
set_target_properties(conform_linked conform_exposed PROPERTIES PREFIX "")

# For the linter alone: tests/package/test_plugins.py builds it as an author would.
cubedock_add_plugin(conform_example ${examples}/plugin/plugin.cpp)
set_target_properties(conform_example PROPERTIES EXCLUDE_FROM_ALL ON)

# The toolchain has a device for cpu and, in lavapipe, for vulkan. The others need hardware.
foreach(backend IN LISTS CUBEDOCK_PLUGINS)
  set(flags --all-variants)
  if(backend STREQUAL vulkan) # Its drivers compile each variant on first use.
    set(flags --config ${CMAKE_CURRENT_SOURCE_DIR}/validation.yaml)
  endif()
  add_test(NAME conform.${backend} COMMAND cubedock_tool conform ${backend} ${flags})
  if(NOT CUBEDOCK_REQUIRE_PLUGINS OR NOT backend MATCHES "^(cpu|vulkan)$")
    set_tests_properties(conform.${backend} PROPERTIES
      SKIP_REGULAR_EXPRESSION "${backend}: cannot start|unknown backend '${backend}'")
  endif()
endforeach()
