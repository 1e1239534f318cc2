#pragma once

#include "commands/command_sink.hpp"

namespace cubedock::vulkan {

/// Records a strided copy, conversion or fill, between any types.
void record_transform(CommandSink& sink, const Adapter& adapter, Pipelines& pipelines,
                      const sdk::Transform& transform);

}  // namespace cubedock::vulkan
