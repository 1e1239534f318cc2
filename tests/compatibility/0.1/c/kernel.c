/* A kernel for the cpu backend, built on the header beside it. */
#include <cubedock/cube.h>

CUBEDOCK_KERNEL(add, cube) {
  float* sum = cube->shared_memory;
  *sum = *(const float*)cube->arguments[cube->argument_count - 1] + (float)cube->size[0];
  ((float*)cube->arguments[0])[cube->position[1] % cube->count[1]] += *sum;
}
