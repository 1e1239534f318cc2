cmake_minimum_required(VERSION 3.25)
project(example_backend LANGUAGES CXX)

find_package(cubedock REQUIRED)
find_package(Threads REQUIRED)

cubedock_add_plugin(example plugin.cpp)
target_link_libraries(example PRIVATE Threads::Threads)
