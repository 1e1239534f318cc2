set(CUBEDOCK_GGML_SOURCE "" CACHE PATH "ggml's source, which in llama.cpp's is the folder `ggml`")
set(CUBEDOCK_GGML_PREFIX "" CACHE PATH "Where that ggml was built or installed")

if(NOT CUBEDOCK_GGML_SOURCE)
  message(STATUS "cubedock: not building the ggml backend, as CUBEDOCK_GGML_SOURCE is not set")
  return()
endif()
if(NOT EXISTS ${CUBEDOCK_GGML_SOURCE}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "CUBEDOCK_GGML_SOURCE is ${CUBEDOCK_GGML_SOURCE}, "
                      "which has no src/ggml-backend-impl.h")
endif()
find_library(ggml_base ggml-base HINTS ${CUBEDOCK_GGML_PREFIX} PATH_SUFFIXES lib lib64 bin src
             NO_CACHE REQUIRED)

add_library(cubedock_ggml MODULE
  backend/accelerator.cpp backend/buffers.cpp backend/devices.cpp backend/host_buffers.cpp
  backend/memory.cpp backend/recordings.cpp backend/streams.cpp
  graph/frame.cpp graph/match.cpp graph/nodes.cpp graph/operand.cpp graph/order.cpp graph/plan.cpp
  patterns/attention.cpp patterns/formula.cpp patterns/heads.cpp patterns/heads_kernel.cpp
  patterns/mixture.cpp patterns/moves.cpp patterns/multiplying.cpp patterns/products.cpp
  patterns/recipes.cpp patterns/router.cpp patterns/rows.cpp)
set_target_properties(cubedock_ggml PROPERTIES OUTPUT_NAME ggml-cubedock)
target_include_directories(cubedock_ggml PRIVATE .)
target_include_directories(cubedock_ggml SYSTEM PRIVATE
  ${CUBEDOCK_GGML_SOURCE}/include ${CUBEDOCK_GGML_SOURCE}/src)
target_link_libraries(cubedock_ggml PRIVATE cubedock::cubedock ${ggml_base})
