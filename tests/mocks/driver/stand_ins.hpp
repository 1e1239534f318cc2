// No device code runs. In place of the transform kernels and the portable matmul kernels, the host
// does what their one argument asks for, so a wrong argument gives a wrong result.
#pragma once

#include "driver/control.hpp"
#include "driver/memory.hpp"

namespace cubedock::mock {

/// Does nothing for any other kernel. Throws where the launch breaks what the kernel relies on.
void stand_in_for(const Launch& launch, const AddressSpace& memory);

}  // namespace cubedock::mock
