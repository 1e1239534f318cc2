#include "commands/pipelines.hpp"

namespace cubedock::vulkan {
namespace {

VkResult create_pipeline(VkDevice device, const VkComputePipelineCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
  return vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, info, allocator, pipeline);
}

}  // namespace

Owned<VkPipeline> build_pipeline(const Context& context, const PipelineRecipe& recipe) {
  const auto module = context.create(vkCreateShaderModule, vkDestroyShaderModule,
                                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = recipe.code.size_bytes(),
                                      .pCode = recipe.code.data()},
                                     "load the shader " + recipe.name);
  std::vector<VkSpecializationMapEntry> places;
  std::vector<std::uint32_t> values;
  for (const auto& [id, value] : recipe.constants) {
    places.push_back({id, static_cast<std::uint32_t>(4 * values.size()), 4});
    values.push_back(value);
  }
  const VkSpecializationInfo specialization{static_cast<std::uint32_t>(places.size()),
                                            places.data(), 4 * values.size(), values.data()};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = recipe.flags,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = recipe.entry_point,
                .pSpecializationInfo = &specialization},
      .layout = recipe.layout};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo planes{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = recipe.plane_size};
  if (recipe.plane_size != 0) chain(info.stage, planes);
  if (recipe.has_full_planes) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  std::shared_lock building{context.building(), std::defer_lock};
  if (context.is_software()) building.lock();
  return context.create(create_pipeline, vkDestroyPipeline, info,
                        "build the shader " + recipe.name);
}

Owned<VkPipelineLayout> create_pipeline_layout(const Context& context, std::uint32_t argument_size,
                                               VkDescriptorSetLayout set) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, argument_size};
  return context.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                         .setLayoutCount = set != VK_NULL_HANDLE ? 1U : 0U,
                         .pSetLayouts = &set,
                         .pushConstantRangeCount = argument_size != 0 ? 1U : 0U,
                         .pPushConstantRanges = &range},
                        "create a pipeline layout");
}

Pipeline Pipelines::get(const std::string& shader, std::span<const std::uint32_t> constants,
                        std::uint32_t plane_size) {
  std::unique_lock all{mutex_};
  Entry& entry = entries_[{shader, {constants.begin(), constants.end()}}];
  all.unlock();

  // A build is slow, so it holds back only the threads that want the same pipeline.
  const std::scoped_lock one{entry.mutex};
  if (!entry.pipeline) {
    const auto code = spirv::with_modes(find_shader(shader), context_.adapter().float_modes);
    PipelineRecipe recipe{.name = shader,
                          .code = code,
                          .layout = layout_.get(),
                          .plane_size = plane_size,
                          .has_full_planes = plane_size != 0,
                          .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT};
    for (std::uint32_t id = 0; id < constants.size(); ++id) recipe.constants[id] = constants[id];
    entry.pipeline = build_pipeline(context_, recipe);
  }
  return {entry.pipeline.get(), layout_.get()};
}

}  // namespace cubedock::vulkan
