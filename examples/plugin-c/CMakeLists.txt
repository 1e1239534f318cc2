cmake_minimum_required(VERSION 3.25)
project(plain_backend LANGUAGES C)

find_package(cubedock REQUIRED)

cubedock_add_plugin(plain plugin.c)
