file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /offline/)
cubedock_add_test_program(lang ${sources} ../backends/support/devices.cpp ../backends/support/main.cpp)
target_include_directories(test_lang PRIVATE . ../backends)
target_link_libraries(test_lang PRIVATE cubedock::cubedock)
cubedock_test_on_each_backend(lang test_lang)

# The processor's target has other instructions, and smaller planes, for AVX2.
if(TARGET cubedock_cpu)
  add_test(NAME lang.cpu.avx2 COMMAND test_lang)
  set_tests_properties(lang.cpu.avx2 PROPERTIES
    ENVIRONMENT "CUBEDOCK_TEST_DEVICES=cpu;CUBEDOCK_TEST_OPTIONS=max_vector_bits=256")
endif()

# The errors that maths_test.cpp allows are those in the manual's table.
set(page ${PROJECT_SOURCE_DIR}/docs/language-maths.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(STRINGS ${page} rows REGEX "^\\| `.* [0-9]+ \\|$")
file(CONFIGURE OUTPUT maths_errors.inc CONTENT "R\"(${rows})\"\n")
target_include_directories(test_lang PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The code for a device that is not here can still be checked. That reaches inside the core.
set(generator arithmetic dice expressions kernel memories statements)
list(TRANSFORM generator REPLACE .+ differential/\\0.cpp)
cubedock_add_test_program(offline offline/offline.cpp offline/spirv_test.cpp ${generator})
target_include_directories(test_offline PRIVATE .)
target_link_libraries(test_offline PRIVATE cubedock_internals)
add_test(NAME lang.spirv-val COMMAND test_offline [spirv])
set_tests_properties(lang.spirv-val PROPERTIES SKIP_RETURN_CODE 4)

find_program(CUBEDOCK_PTXAS ptxas)
if(CUBEDOCK_PTXAS)
  target_sources(test_offline PRIVATE offline/ptxas_test.cpp)
  target_compile_definitions(test_offline PRIVATE CUBEDOCK_PTXAS="${CUBEDOCK_PTXAS}")
  add_test(NAME lang.ptxas COMMAND test_offline [ptxas])
endif()
