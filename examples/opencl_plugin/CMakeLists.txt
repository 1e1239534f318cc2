cmake_minimum_required(VERSION 3.25)
project(opencl_backend LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(cubedock REQUIRED)
endif()
find_package(OpenCL 2.0 REQUIRED)

cubedock_add_plugin(opencl compiler.cpp kernel_target.cpp memory.cpp modules.cpp plugin.cpp
                    stream.cpp)
target_link_libraries(opencl PRIVATE OpenCL::OpenCL)
