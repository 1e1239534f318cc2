# Problems, and matmul's reference over them. The conformance suite and the backends' tests share it.
add_library(cubedock_reference STATIC families.cpp host_tensor.cpp problem.cpp reference.cpp)
target_include_directories(cubedock_reference
  PUBLIC .. ${PROJECT_SOURCE_DIR}/core/src ${PROJECT_SOURCE_DIR})
target_link_libraries(cubedock_reference PUBLIC cubedock::sdk PRIVATE fmt::fmt)
target_compile_options(cubedock_reference PRIVATE -O1)
# On a GPU the suites spend most of their time in these.
set_source_files_properties(host_tensor.cpp reference.cpp PROPERTIES COMPILE_OPTIONS -O3)
