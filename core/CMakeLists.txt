add_library(cubedock_sdk INTERFACE)
add_library(cubedock::sdk ALIAS cubedock_sdk)
target_include_directories(cubedock_sdk INTERFACE include)
target_compile_features(cubedock_sdk INTERFACE cxx_std_20)

# cubedock_add_layer(<name> <source>...): a part of the library, which tests can link on its own.
function(cubedock_add_layer name)
  add_library(cubedock_${name} OBJECT ${ARGN})
  target_include_directories(cubedock_${name} PUBLIC ${PROJECT_SOURCE_DIR}/core/src)
  target_link_libraries(cubedock_${name} PUBLIC cubedock::sdk fmt::fmt Threads::Threads)
endfunction()

add_subdirectory(src/support)
add_subdirectory(src/config)

add_library(cubedock SHARED)
add_library(cubedock::cubedock ALIAS cubedock)
target_link_libraries(cubedock PUBLIC cubedock::sdk PRIVATE cubedock_support cubedock_config)
