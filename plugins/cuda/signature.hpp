// The parameters of a loaded kernel. The hip plugin's test build uses this too.
#pragma once

#include "cuda_hip/code/binary.hpp"

#include <cuda.h>

namespace cubedock::gpu {

inline Signature ask_for_signature(decltype(&cuFuncGetParamInfo) get, CUfunction function) {
  Signature signature;
  std::size_t offset = 0, size = 0;
  // Only its refusal of an index tells how many there are.
  while (get(function, signature.size(), &offset, &size) == CUDA_SUCCESS) signature.push_back(size);
  return signature;
}

}  // namespace cubedock::gpu
