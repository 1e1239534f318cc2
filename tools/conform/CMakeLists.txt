add_subdirectory(matmul)

add_library(cubedock_conform_kernel MODULE kernels/host_kernel.c)
target_link_libraries(cubedock_conform_kernel PRIVATE cubedock::sdk)
set_target_properties(cubedock_conform_kernel PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(shared_object ${CMAKE_CURRENT_BINARY_DIR}/libcubedock_conform_kernel.so)
set_source_files_properties(kernels/shared_object.c PROPERTIES
  COMPILE_DEFINITIONS SHARED_OBJECT="${shared_object}" OBJECT_DEPENDS ${shared_object})

add_library(cubedock_conform STATIC
  far_memory.cpp objects.cpp probes.cpp subject.cpp suite.cpp target.cpp worker.cpp
  cases/atomics.cpp cases/backend.cpp cases/code.cpp cases/commands.cpp cases/exercise.cpp
  cases/graphs.cpp cases/kernel_target.cpp cases/launches.cpp cases/matmul.cpp cases/matmul_far.cpp
  cases/memory.cpp cases/modules.cpp cases/native_handles.cpp cases/peer_copies.cpp
  cases/product.cpp cases/reverser.cpp cases/streams.cpp cases/timing.cpp cases/transform.cpp
  cases/translated.cpp cases/variants.cpp cases/virtual_memory.cpp
  cases/attention.cpp cases/operation.cpp cases/quantized_matmul.cpp
  kernels/host_kernel.c kernels/shared_object.c)
add_dependencies(cubedock_conform cubedock_conform_kernel)
# The ABI's structs are filled in part. The time goes to the plugin and to the reference.
target_compile_options(cubedock_conform PRIVATE -Wno-missing-field-initializers -Og)
set_source_files_properties(objects.cpp PROPERTIES COMPILE_OPTIONS -O2)
# It loads plugins with the core's loader, and so accepts the same files.
target_link_libraries(cubedock_conform PRIVATE
  cubedock::cubedock cubedock_lang cubedock_loader cubedock_support cubedock_reference)
# It has its own copy of the kernel language, which must not take the place of the library's.
target_link_options(cubedock_conform INTERFACE LINKER:--exclude-libs,$<TARGET_FILE_NAME:cubedock_conform>)
