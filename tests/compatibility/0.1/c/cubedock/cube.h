/* What a kernel that runs on the host is given. A shared object needs no other header. */
#ifndef CUBEDOCK_CUBE_H
#define CUBEDOCK_CUBE_H

/* NOLINTBEGIN: this header is C. */
#include <stdint.h>

/* A kernel is called once for each cube, on several threads, and does the work of all its units. */
typedef struct cubedock_cube {
  uint64_t struct_size;
  uint64_t index; /* position[0] + count[0] * (position[1] + count[1] * position[2]) */
  uint32_t position[3];
  uint32_t count[3];
  uint32_t size[3];
  uint32_t argument_count;
  void* shared_memory;    /* the cube's own, aligned to 64 bytes, with arbitrary contents */
  void* const* arguments; /* a buffer's first byte, or a scalar's value aligned to 16 bytes */
} cubedock_cube;

/* Starts the definition of a kernel in a shared object: CUBEDOCK_KERNEL(scale, cube) { ... } */
#ifdef __cplusplus
#define CUBEDOCK_KERNEL(name, cube) \
  extern "C" __attribute__((visibility("default"))) void name(const cubedock_cube* cube)
#else
#define CUBEDOCK_KERNEL(name, cube) \
  __attribute__((visibility("default"))) void name(const cubedock_cube* cube)
#endif
/* NOLINTEND */

#endif
