set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-conform)
set(examples ${PROJECT_SOURCE_DIR}/examples)

# tests/cli/test_conform.py runs the suite on these.
cubedock_add_plugin(conform_faulty faulty.cpp)
target_link_libraries(conform_faulty PRIVATE ${CMAKE_DL_LIBS})

# The header in abi-1.0 is frozen.
cubedock_add_plugin(conform_abi_1_0 ${examples}/plugin-c/plugin.c)
target_include_directories(conform_abi_1_0 BEFORE PRIVATE abi-1.0)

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
