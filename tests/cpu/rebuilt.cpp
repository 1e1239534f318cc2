// Built twice, with different values of NUMBER, and with a library that lies beside it.
#include <cubedock/cube.h>

extern "C" int number_beside();

/// GCC makes such a variable one for the whole process, whichever library defines it.
__attribute__((visibility("default"))) inline volatile int number = NUMBER;

CUBEDOCK_KERNEL(tell, cube) {
  auto* numbers = static_cast<int32_t*>(cube->arguments[0]);
  numbers[0] = NUMBER;
  numbers[1] = number;
  numbers[2] = number_beside();
}
