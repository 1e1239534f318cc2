# Building the operations, and the library that holds them.

# cubedock_add_operation(<name>): compiles the sources in the folder <name>, and puts the operation
# into each library that is added afterwards.
function(cubedock_add_operation name)
  find_package(Boost CONFIG REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  cubedock_add_layer(operation_${name} ${sources})
  target_include_directories(cubedock_operation_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(cubedock_operation_${name} PRIVATE Boost::headers)
  set_property(GLOBAL APPEND PROPERTY cubedock_operations ${name})
endfunction()

# cubedock_add_library(<target> <argument of add_library>...): the layers and the operations.
function(cubedock_add_library target)
  get_property(parts GLOBAL PROPERTY cubedock_layers)
  get_property(operations GLOBAL PROPERTY cubedock_operations)
  foreach(name IN LISTS operations)
    list(APPEND parts cubedock_operation_${name})
    string(APPEND declarations "namespace ${name} { const detail::Operation& operation(); }\n")
    string(APPEND entries "&operations::${name}::operation(), ")
  endforeach()
  set(registry ${CMAKE_CURRENT_BINARY_DIR}/${target}_registry.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/operations/registry.cpp.in ${registry} @ONLY)

  add_library(${target} ${ARGN} ${registry})
  target_link_libraries(${target} PUBLIC cubedock::sdk PRIVATE ${parts})
  # Exit and fork handlers point into the library, so it must stay mapped.
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
endfunction()
