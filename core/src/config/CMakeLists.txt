find_package(yaml-cpp REQUIRED)

add_library(cubedock_config INTERFACE)
