cmake_minimum_required(VERSION 3.25)
project(cubedock VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A GPU compute runtime with backends loaded at run time")

option(CUBEDOCK_BUILD_TOOL "Build the cubedock command" ${PROJECT_IS_TOP_LEVEL})
option(CUBEDOCK_BUILD_TESTS "Build the tests" OFF)
option(CUBEDOCK_REQUIRE_PLUGINS "Fail where a plugin's toolkit is missing" OFF)
set(CUBEDOCK_PLUGINS "cpu;vulkan;cuda;hip" CACHE STRING "The plugins to build where possible")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CubedockBuildSettings)
include(CubedockPlugin)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(core)
add_subdirectory(plugins)
if(CUBEDOCK_BUILD_TOOL)
  add_subdirectory(tools)
endif()
if(CUBEDOCK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
