# Adapters for the libraries that the tool measures itself against. Each is built where its library
# is found, and loaded only when asked for.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-peers)

set(CUBEDOCK_PEERS_PREFIX "" CACHE PATH "Where to look first for OpenBLAS and ggml")

# cubedock_add_peer(<name> SOURCE <file> HEADER <file> LIBRARIES <name>... HINTS <prefix>...)
function(cubedock_add_peer name)
  cmake_parse_arguments(PARSE_ARGV 1 peer "" "SOURCE;HEADER" "LIBRARIES;HINTS")
  find_path(CUBEDOCK_PEER_${name}_INCLUDE_DIR ${peer_HEADER}
            HINTS ${peer_HINTS} PATH_SUFFIXES include)
  set(headers ${CUBEDOCK_PEER_${name}_INCLUDE_DIR})
  foreach(library IN LISTS peer_LIBRARIES)
    find_library(CUBEDOCK_PEER_${library}_LIBRARY ${library}
                 HINTS ${peer_HINTS} PATH_SUFFIXES lib64 lib lib64/stubs lib/stubs)
    list(APPEND libraries ${CUBEDOCK_PEER_${library}_LIBRARY})
  endforeach()
  if("${headers};${libraries}" MATCHES NOTFOUND)
    message(STATUS "cubedock: not building the ${name} peer: its library was not found")
    return()
  endif()

  message(STATUS "cubedock: building the ${name} peer")
  add_library(cubedock_peer_${name} MODULE ${peer_SOURCE})
  set_target_properties(cubedock_peer_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  target_include_directories(cubedock_peer_${name} PRIVATE ..)
  target_include_directories(cubedock_peer_${name} SYSTEM PRIVATE ${headers})
  target_link_libraries(cubedock_peer_${name} PRIVATE cubedock::sdk fmt::fmt ${libraries})
  add_dependencies(cubedock_tool cubedock_peer_${name})
endfunction()

set(cuda_prefixes $ENV{CUDA_HOME} /usr/local/cuda)
cubedock_add_peer(cublas SOURCE cublas.cpp HEADER cublasLt.h LIBRARIES cublasLt cuda
                  HINTS ${cuda_prefixes})
cubedock_add_peer(cuda-async SOURCE cuda_async.cpp HEADER cuda.h LIBRARIES cuda
                  HINTS ${cuda_prefixes})
cubedock_add_peer(openblas SOURCE openblas.cpp HEADER openblas_config.h LIBRARIES openblas
                  HINTS ${CUBEDOCK_PEERS_PREFIX})
cubedock_add_peer(ggml-vulkan SOURCE ggml_vulkan.cpp HEADER ggml-vulkan.h
                  LIBRARIES ggml-vulkan ggml-base HINTS ${CUBEDOCK_PEERS_PREFIX})
