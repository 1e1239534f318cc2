# find_package(cubedock) gives cubedock::cubedock, cubedock::sdk and cubedock_add_plugin().
include(${CMAKE_CURRENT_LIST_DIR}/cubedock-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CubedockPlugin.cmake)
