// The whole public API.
#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/config.hpp>
#include <cubedock/creation.hpp>
#include <cubedock/cube_count.hpp>
#include <cubedock/device.hpp>
#include <cubedock/drop_queue.hpp>
#include <cubedock/dtype.hpp>
#include <cubedock/error.hpp>
#include <cubedock/facts.hpp>
#include <cubedock/interop.hpp>
#include <cubedock/interrupt.hpp>
#include <cubedock/kernel.hpp>
#include <cubedock/layout_policy.hpp>
#include <cubedock/matmul.hpp>
#include <cubedock/operation.hpp>
#include <cubedock/runtime.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/tensor.hpp>
#include <cubedock/vocabulary.hpp>
#include <cubedock/words.hpp>
