# A CUDA driver and a HIP runtime whose cards are the host's memory, and the plugins' tests on them.
# They stay out of bin and lib, where they would be taken for the real ones, and be bundled.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/plugins)

add_library(mock_driver OBJECT driver/control.cpp driver/machine.cpp driver/memory.cpp
            driver/stand_ins.cpp)
target_compile_options(mock_driver PRIVATE -O2)
target_link_libraries(mock_driver PUBLIC cubedock::sdk)

cubedock_add_test_program(mocks attention_test.cpp devices_test.cpp matmul_test.cpp memory_test.cpp
                          modules_test.cpp operations_test.cpp peers_test.cpp streams_test.cpp)
target_link_libraries(test_mocks PRIVATE cubedock::cubedock ${CMAKE_DL_LIBS})

# cubedock_add_mock(<backend> <library> <version> <source>...): <backend>/lib/lib<library>.so.<version>
function(cubedock_add_mock backend library version)
  set(mock mock_${backend})
  add_library(${mock} SHARED ${ARGN})
  target_link_libraries(${mock} PRIVATE mock_driver)
  set_target_properties(${mock} PROPERTIES OUTPUT_NAME ${library} SUFFIX .so.${version}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${backend}/lib)
  add_dependencies(test_mocks ${mock} cubedock_${backend})

  add_test(NAME mocks.${backend} COMMAND test_mocks [${backend}])
  set(tests mocks.${backend})
  if(CUBEDOCK_BUILD_TOOL)
    # The modules' kernels would have to run, and the other types take long and plan alike.
    set(groups backend copy fence graphs memory native_handles peer_copies stream stream_wait threads
               timing transform virtual_memory matmul.f16 matmul.e4m3.epilogues matmul.far
               matmul.graph matmul.refusals quantized_matmul.refusals)
    list(TRANSFORM groups PREPEND --case=)
    add_test(NAME mocks.${backend}.conform COMMAND cubedock_tool conform ${backend}:1 ${groups})
    list(APPEND tests mocks.${backend}.conform)
  endif()
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:${mock}>)
endfunction()

if(TARGET cubedock_cuda)
  find_package(CUDAToolkit REQUIRED)
  find_package(zstd REQUIRED)
  cubedock_add_mock(cuda cuda 1 cuda/devices.cpp cuda/memory.cpp cuda/modules.cpp cuda/streams.cpp)
  target_include_directories(mock_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(mock_cuda PRIVATE zstd::libzstd_shared)
  find_program(CUBEDOCK_PTXAS ptxas REQUIRED HINTS ${CUDAToolkit_BIN_DIR})
  target_compile_definitions(mock_cuda PRIVATE CUBEDOCK_PTXAS="${CUBEDOCK_PTXAS}")
endif()

if(TARGET cubedock_hip)
  find_package(nlohmann_json REQUIRED)
  cubedock_add_mock(hip amdhip64 6 hip/devices.cpp hip/modules.cpp hip/streams.cpp)
  target_include_directories(mock_hip SYSTEM PRIVATE ${CUBEDOCK_HIP_INCLUDE_DIR})
  target_compile_definitions(mock_hip PRIVATE __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)
  target_link_libraries(mock_hip PRIVATE cubedock_gpu_code nlohmann_json::nlohmann_json)
endif()
