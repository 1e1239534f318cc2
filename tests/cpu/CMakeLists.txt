add_library(cpu_kernels MODULE kernels.c)
target_link_libraries(cpu_kernels PRIVATE cubedock::sdk)
set_target_properties(cpu_kernels PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-fixtures)

target_sources(test_backends PRIVATE kernel_test.cpp)
target_sources(test_core PRIVATE cgroup_test.cpp ${PROJECT_SOURCE_DIR}/plugins/cpu/cgroup.cpp)
target_include_directories(test_core PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
add_dependencies(test_backends cpu_kernels)

add_library(cpu_beside SHARED beside.c)
set_target_properties(cpu_beside PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-fixtures)
foreach(number 1 2)
  add_library(cpu_rebuilt_${number} MODULE rebuilt.cpp)
  target_compile_definitions(cpu_rebuilt_${number} PRIVATE NUMBER=${number})
  target_link_libraries(cpu_rebuilt_${number} PRIVATE cubedock::sdk cpu_beside)
  set_target_properties(cpu_rebuilt_${number} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-fixtures
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(test_backends cpu_rebuilt_${number})
endforeach()

# The sanitizers' own locks do not survive such a fork.
find_package(TBB CONFIG QUIET)
if(TBB_FOUND AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=")
  add_executable(test_fork fork_program.cpp)
  set_target_properties(test_fork PROPERTIES OUTPUT_NAME cubedock-test-fork)
  target_link_libraries(test_fork PRIVATE cubedock::cubedock TBB::tbb Threads::Threads)
  add_test(NAME cpu.fork COMMAND test_fork 100)
endif()
