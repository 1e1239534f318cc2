set(bench ${PROJECT_SOURCE_DIR}/tools/cli/bench)
add_library(bench_variant_list STATIC variant_list.cpp ${bench}/measure.cpp
            ${bench}/workload.cpp $<TARGET_OBJECTS:cubedock_tool_readers>)
target_link_libraries(bench_variant_list PUBLIC cubedock::cubedock cubedock_tool_readers)

add_executable(bench_time_variants time_variants.cpp)
set_target_properties(bench_time_variants PROPERTIES OUTPUT_NAME cubedock-time-variants)
target_link_libraries(bench_time_variants PRIVATE bench_variant_list)

if(TARGET cubedock_cuda)
  add_executable(bench_cuda_model cuda_model.cpp $<TARGET_OBJECTS:cubedock_cuda>)
  set_target_properties(bench_cuda_model PROPERTIES OUTPUT_NAME cubedock-cuda-model)
  target_include_directories(bench_cuda_model SYSTEM PRIVATE
                             $<TARGET_PROPERTY:cubedock_cuda,INCLUDE_DIRECTORIES>)
  target_link_libraries(bench_cuda_model PRIVATE bench_variant_list cubedock_gpu_code)
endif()
