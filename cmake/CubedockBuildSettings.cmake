# Settings for every target of this project.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic>")
# The cpu plugin catches what a user's kernel throws. older_libstdcxx.cpp makes up for the age.
set(CUBEDOCK_SHARED_LIBSTDCXX ON)

# Most of a file's time goes into headers and their templates, which a batch of files shares. A file
# with flags of its own is compiled alone.
set(CMAKE_UNITY_BUILD ${CUBEDOCK_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# The build tree is laid out like an installed prefix, and finds its libraries relative to itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
