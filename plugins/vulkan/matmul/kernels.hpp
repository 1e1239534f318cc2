// The kernel families. Each gives null where the device cannot run it.
#pragma once

#include "adapter.hpp"
#include "pipelines.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::vulkan {

std::shared_ptr<sdk::MatmulKernel> create_tiled(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_few_rows(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_coopmat(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_coopmat2(const Adapter& adapter, Pipelines& pipelines);

}  // namespace cubedock::vulkan
