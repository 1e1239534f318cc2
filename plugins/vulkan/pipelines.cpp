#include "pipelines.hpp"

namespace cubedock::vulkan {
namespace {

VkResult create_pipeline(VkDevice device, const VkComputePipelineCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
  return vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, info, allocator, pipeline);
}

}  // namespace

Pipelines::Pipelines(const Context& context) : context_(context) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, max_argument_size};
  layout_ = context.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                           {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                            .pushConstantRangeCount = 1,
                            .pPushConstantRanges = &range},
                           "create a pipeline layout");
}

VkPipeline Pipelines::get(const std::string& shader, std::span<const std::uint32_t> constants,
                          std::uint32_t plane_size) {
  std::unique_lock all{mutex_};
  Entry& entry = entries_[{shader, {constants.begin(), constants.end()}}];
  all.unlock();

  // A build is slow, so it holds back only the threads that want the same pipeline.
  const std::scoped_lock one{entry.mutex};
  if (!entry.pipeline) entry.pipeline = build(shader, constants, plane_size);
  return entry.pipeline.get();
}

Owned<VkPipeline> Pipelines::build(const std::string& shader,
                                   std::span<const std::uint32_t> constants,
                                   std::uint32_t plane_size) const {
  const std::span<const std::uint32_t> code = find_shader(shader);
  const auto module = context_.create(vkCreateShaderModule, vkDestroyShaderModule,
                                      {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code.size_bytes(),
                                       .pCode = code.data()},
                                      "load the shader " + shader);

  std::vector<VkSpecializationMapEntry> places;
  for (std::uint32_t i = 0; i < constants.size(); ++i) places.push_back({i, 4 * i, 4});
  const VkSpecializationInfo specialization{static_cast<std::uint32_t>(places.size()),
                                            places.data(), constants.size_bytes(),
                                            constants.data()};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &specialization},
      .layout = layout()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo planes{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = plane_size};
  if (plane_size != 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    chain(info.stage, planes);
  }
  return context_.create(create_pipeline, vkDestroyPipeline, info, "build the shader " + shader);
}

}  // namespace cubedock::vulkan
