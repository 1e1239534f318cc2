# The twins' sources go into the program as text.
file(GLOB twins CONFIGURE_DEPENDS *.cu *.comp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${twins})
foreach(twin IN LISTS twins)
  file(READ ${twin} text)
  cmake_path(GET twin FILENAME name)
  string(APPEND entries "{\"${name}\", R\"twin(${text})twin\"},\n")
endforeach()
file(CONFIGURE OUTPUT twins.inc CONTENT "@entries@" @ONLY)

add_executable(bench_lang main.cpp problems.cpp twins.cpp)
set_target_properties(bench_lang PROPERTIES OUTPUT_NAME cubedock-bench-lang)
target_include_directories(bench_lang PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_lang PRIVATE cubedock::cubedock fmt::fmt)

if(TARGET cubedock_cpu)
  find_package(hwy CONFIG REQUIRED)
  target_sources(bench_lang PRIVATE highway.cpp)
  set_source_files_properties(highway.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O3 INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(bench_lang PRIVATE CUBEDOCK_HAS_HIGHWAY)
  target_link_libraries(bench_lang PRIVATE hwy::hwy)
endif()
