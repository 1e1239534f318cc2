find_package(Catch2 3 REQUIRED)

# Tests are quicker to compile than to optimise.
add_compile_options(-O1)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# cubedock_add_test_program(<name> <source>...): a Catch2 program, bin/cubedock-test-<name>.
function(cubedock_add_test_program name)
  add_executable(test_${name} ${ARGN})
  set_target_properties(test_${name} PROPERTIES OUTPUT_NAME cubedock-test-${name})
  target_link_libraries(test_${name} PRIVATE Catch2::Catch2WithMain fmt::fmt Threads::Threads)
endfunction()

add_subdirectory(core)
add_subdirectory(config)
add_subdirectory(runtime)
add_subdirectory(backends)
foreach(backend IN ITEMS cpu vulkan)
  if(TARGET cubedock_${backend})
    add_subdirectory(${backend})
  endif()
endforeach()
if(CUBEDOCK_BUILD_TOOL)
  add_subdirectory(cli)
  add_subdirectory(conform)
endif()
if(CUBEDOCK_BUILD_TOOL AND CUBEDOCK_PORTABLE)
  add_subdirectory(package)
endif()
