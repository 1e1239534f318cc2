# What was written against each release, and what users stored with it. See README.md.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-compatibility)
add_compile_options(-O0)

add_library(kept_c MODULE 0.1/c/plugin.c)
add_library(kept_kernel MODULE 0.1/c/kernel.c)
foreach(target kept_c kept_kernel) # These see their own copies of the headers, and no other.
  target_include_directories(${target} PRIVATE 0.1/c)
endforeach()
cubedock_add_plugin(kept_sdk 0.1/sdk_plugin.cpp)

function(cubedock_add_kept_program name)
  add_executable(kept_${name} 0.1/${name}.cpp)
  set_target_properties(kept_${name} PROPERTIES OUTPUT_NAME cubedock-test-kept-${name})
  target_link_libraries(kept_${name} PRIVATE cubedock::cubedock)
  add_dependencies(kept_${name} kept_c kept_kernel kept_sdk)
  add_test(NAME compatibility.${name} COMMAND kept_${name} ${ARGN})
  set_tests_properties(compatibility.${name} PROPERTIES
    ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

cubedock_add_kept_program(program $<TARGET_FILE:kept_kernel>)
cubedock_add_kept_program(plugins $<TARGET_FILE:kept_c> $<TARGET_FILE:kept_sdk>)
cubedock_add_kept_program(stored ${CMAKE_CURRENT_SOURCE_DIR}/0.1/stored cpu)

add_test(NAME compatibility.unedited COMMAND sha256sum --check --quiet SHA256SUMS
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(CUBEDOCK_BUILD_TOOL AND CUBEDOCK_BUILD_PYTHON)
  add_test(NAME compatibility.python COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(compatibility.python PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>")
endif()
