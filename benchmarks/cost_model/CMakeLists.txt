set(bench ${PROJECT_SOURCE_DIR}/tools/cli/bench)
add_library(bench_variant_list STATIC variant_list.cpp ${bench}/measure.cpp
            ${bench}/workload.cpp $<TARGET_OBJECTS:cubedock_tool_readers>)
target_link_libraries(bench_variant_list PUBLIC cubedock::cubedock cubedock_support cubedock_tool_readers)

add_executable(bench_time_variants time_variants.cpp ${bench}/nvidia_card.cpp)
set_target_properties(bench_time_variants PROPERTIES OUTPUT_NAME cubedock-time-variants)
target_link_libraries(bench_time_variants PRIVATE bench_variant_list ${CMAKE_DL_LIBS})

# Each has a plugin's own code in it.
foreach(backend IN ITEMS cuda vulkan)
  set(plugin cubedock_${backend})
  set(model bench_${backend}_model)
  if(TARGET ${plugin})
    add_executable(${model} model.cpp ${backend}_model.cpp $<TARGET_OBJECTS:${plugin}>)
    set_target_properties(${model} PROPERTIES OUTPUT_NAME cubedock-${backend}-model)
    target_include_directories(${model} SYSTEM PRIVATE $<TARGET_PROPERTY:${plugin},INCLUDE_DIRECTORIES>)
    target_link_libraries(${model} PRIVATE bench_variant_list $<TARGET_PROPERTY:${plugin},LINK_LIBRARIES>)
  endif()
endforeach()
