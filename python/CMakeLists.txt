find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.12 CONFIG REQUIRED)

# From Python 3.12 on, one build serves every later version.
nanobind_add_module(cubedock_python
  STABLE_ABI NB_DOMAIN cubedock NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK
  native/compute.cpp
  native/creation.cpp
  native/exchange.cpp
  native/formulas.cpp
  native/gil.cpp
  native/guest.cpp
  native/index.cpp
  native/interop.cpp
  native/lang.cpp
  native/lang_kernel.cpp
  native/memory.cpp
  native/module.cpp
  native/owner.cpp
  native/quantized.cpp
  native/random.cpp
  native/rope.cpp
  native/attention.cpp
  native/scan.cpp
  native/torch_allocator.cpp
  native/torch_graphs.cpp)
target_link_libraries(cubedock_python PRIVATE cubedock::cubedock ${CMAKE_DL_LIBS})

# With PYTHONPATH=<build>/python, the package runs from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/cubedock)
set_target_properties(cubedock_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS cubedock/*.py cubedock/*.pyi cubedock/py.typed)
foreach(source IN ITEMS ${sources} ${CMAKE_CURRENT_SOURCE_DIR}/cubedock/lang
                        ${CMAKE_CURRENT_SOURCE_DIR}/cubedock/torch
                        ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR}/core/include)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_target(cubedock_python_stub
  COMMAND Python::Interpreter -m nanobind.stubgen -i ${CMAKE_CURRENT_BINARY_DIR}
          -m cubedock._native -o ${CMAKE_CURRENT_SOURCE_DIR}/cubedock/_native.pyi
  DEPENDS cubedock_python)

# In a wheel, the package's folder is the prefix.
if(SKBUILD)
  cubedock_install(cubedock_python COMPONENT cubedock_python DESTINATION .)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/core/include DESTINATION . COMPONENT cubedock_python)
endif()
