add_library(cubedock_sdk INTERFACE)
add_library(cubedock::sdk ALIAS cubedock_sdk)
target_include_directories(cubedock_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(cubedock_sdk PROPERTIES EXPORT_NAME sdk)
target_compile_features(cubedock_sdk INTERFACE cxx_std_20)

# cubedock_add_layer(<name> <source>...): a part of the library, which tests can link on its own.
function(cubedock_add_layer name)
  add_library(cubedock_${name} OBJECT ${ARGN})
  target_include_directories(cubedock_${name} PUBLIC ${PROJECT_SOURCE_DIR}/core/src)
  target_link_libraries(cubedock_${name} PUBLIC cubedock::sdk fmt::fmt Threads::Threads)
endfunction()

find_package(Boost 1.74 CONFIG REQUIRED)

# Each layer may include those before it. The operations lie between the last two.
foreach(layer support config lang loader memory execution operation formula sorting quantized api)
  add_subdirectory(src/${layer})
  list(APPEND layers cubedock_${layer})
endforeach()
set_property(GLOBAL PROPERTY cubedock_layers ${layers})

include(CubedockOperations)
add_subdirectory(${PROJECT_SOURCE_DIR}/operations ${PROJECT_BINARY_DIR}/operations)

cubedock_add_library(cubedock SHARED)
add_library(cubedock::cubedock ALIAS cubedock)
# For tests that reach inside.
cubedock_add_library(cubedock_internals STATIC EXCLUDE_FROM_ALL)
target_include_directories(cubedock_internals INTERFACE src)
target_link_libraries(cubedock_internals INTERFACE fmt::fmt)

# Programs are rebuilt for each minor release. A wheel would hold each link as a whole copy.
set_target_properties(cubedock PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT SKBUILD)
  set_target_properties(cubedock PROPERTIES VERSION ${PROJECT_VERSION})
endif()
cubedock_install(cubedock EXPORT cubedock
                 COMPONENT cubedock_runtime DESTINATION ${CMAKE_INSTALL_LIBDIR})
