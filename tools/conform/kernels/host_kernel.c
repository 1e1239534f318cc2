/* The kernel of sources.hpp for the host. It is both a callable and a shared object. */
#include <cubedock/cube.h>

CUBEDOCK_KERNEL(reverse, cube) {
  const uint32_t units = cube->size[0] * cube->size[1] * cube->size[2];
  uint32_t* output = (uint32_t*)cube->arguments[0] + cube->index * units;
  const uint32_t* input = (const uint32_t*)cube->arguments[1] + cube->index * units;
  const uint32_t addend = *(const uint32_t*)cube->arguments[2];
  const uint32_t place = cube->position[0] + 16 * cube->position[1] + 256 * cube->position[2];
  uint32_t* staged = cube->shared_memory;
  for (uint32_t unit = 0; unit < units; ++unit) staged[unit] = input[unit];
  for (uint32_t unit = 0; unit < units; ++unit) {
    output[unit] = 3 * staged[units - 1 - unit] + addend + place;
  }
}
