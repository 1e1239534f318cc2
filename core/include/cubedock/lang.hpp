// The kernel language: a kernel is written once, and runs on every backend.
//
//   const lang::Kernel twice{"twice", [](lang::Tensor<float> x) { x(lang::absolute_pos()) *= 2; }};
//   twice(stream, {.cube_count = {cubes}, .cube_size = {256}}, tensor);
//
// The function runs on the host, at the first launch. Each step that it takes with the types of
// this namespace is recorded, and the record is compiled for the device. Plain C++ in it therefore
// works at compile time: an `if` chooses code, and a `for` unrolls it.
#pragma once

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>
#include <cubedock/lang/kernel.hpp>
#include <cubedock/lang/maths.hpp>
#include <cubedock/lang/tensor.hpp>
#include <cubedock/lang/tile.hpp>
#include <cubedock/lang/value.hpp>
