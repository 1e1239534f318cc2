# The public API where it is the same for every backend: loading, views, tuning, process life.
cubedock_add_test_program(runtime
  code_cache_test.cpp code_test.cpp deployment_test.cpp layout_test.cpp loader_test.cpp
  output_test.cpp tensor_test.cpp tuning_test.cpp)
target_link_libraries(test_runtime PRIVATE cubedock::cubedock)
add_test(NAME runtime COMMAND test_runtime)
set_tests_properties(runtime PROPERTIES LABELS threads)

add_executable(test_first_program first_program.cpp)
set_target_properties(test_first_program PROPERTIES OUTPUT_NAME cubedock-test-first-program)
target_link_libraries(test_first_program PRIVATE cubedock::cubedock)
add_test(NAME first_program COMMAND test_first_program)

add_executable(test_exit exit_program.cpp)
set_target_properties(test_exit PROPERTIES OUTPUT_NAME cubedock-test-exit)
target_link_libraries(test_exit PRIVATE cubedock::cubedock)
add_test(NAME exit COMMAND test_exit 100)
# What is still alive at exit is left to the operating system, on purpose.
set_tests_properties(exit PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

foreach(plugin IN LISTS CUBEDOCK_PLUGINS)
  if(TARGET cubedock_${plugin})
    add_test(NAME exports.${plugin} COMMAND ${CMAKE_COMMAND} -D NM=${CMAKE_NM}
      -D READELF=${CMAKE_READELF} -D PLUGIN=$<TARGET_FILE:cubedock_${plugin}>
      -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
  endif()
endforeach()

add_subdirectory(fixtures)
