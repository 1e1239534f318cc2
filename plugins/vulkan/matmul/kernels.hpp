// The kernel families. Each gives null where the device cannot run it.
#pragma once

#include "commands/command_sink.hpp"
#include "commands/pipelines.hpp"
#include "driver/adapter.hpp"
#include "memory.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::vulkan {

std::shared_ptr<sdk::MatmulKernel> create_tiled(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_few_rows(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_coopmat(const Adapter& adapter, Pipelines& pipelines);
std::shared_ptr<sdk::MatmulKernel> create_coopmat2(const Adapter& adapter, Pipelines& pipelines);
/// It tries the device out on `stream`, and waits for that.
std::shared_ptr<sdk::MatmulKernel> create_streamed(Heap& heap, Pipelines& pipelines,
                                                   CommandSink& stream);

}  // namespace cubedock::vulkan
