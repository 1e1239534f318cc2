#include <cubedock/cube.h>

#include <stdlib.h>

__attribute__((visibility("default"))) int variable = 1;

/* Writes each cube's position as the digits of a number, after the scalar's. */
CUBEDOCK_KERNEL(positions, cube) {
  if (cube->argument_count != 2) abort();
  int32_t number = *(const int32_t*)cube->arguments[1];
  for (int axis = 2; axis >= 0; --axis) number = 100 * number + (int32_t)cube->position[axis];
  ((int32_t*)cube->arguments[0])[cube->index] = number;
}
