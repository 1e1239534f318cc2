#include "modules/module.hpp"

#include "commands/command_sink.hpp"
#include "modules/compiler.hpp"
#include "modules/signature.hpp"

#include <cubedock/sdk/spirv.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <utility>

namespace cubedock::vulkan {
namespace {

/// Nothing says how long a user's kernel runs. This has each unit do thousands of operations.
double guess_seconds(const Adapter& adapter, const sdk::Launch& launch) {
  constexpr double cycles_per_unit = 32;
  const auto volume = [](const auto& sides) { return 1.0 * sides.x * sides.y * sides.z; };
  return volume(launch.cube_count) * volume(launch.cube_size) * cycles_per_unit /
         cycles_per_second(adapter.info) / static_cast<double>(adapter.info.multiprocessor_count);
}

bool is_of_language(const spirv::Binary& binary) {
  return std::ranges::any_of(binary.all(spirv::Op::OpSourceExtension), [](const auto& extension) {
    return extension.text_at(0) == sdk::spirv_language_mark;
  });
}

/// A user's own shader leaves the size of its planes to the driver.
bool relies_on_plane_size(const spirv::Binary& binary) {
  return is_of_language(binary) &&
         std::ranges::any_of(binary.all(spirv::Op::OpCapability), [](const auto& capability) {
           return capability[0] == spirv::word(spv::Capability::GroupNonUniform);
         });
}

class Kernel final : public sdk::Kernel {
 public:
  Kernel(ModuleLoader& loader, const spirv::Binary& binary, const std::string& name,
         const std::string& code_name)
      : loader_(loader),
        binary_(binary),
        name_(name),
        code_name_(code_name),
        signature_(loader.context().adapter(), binary, name),
        set_layout_(Descriptors::create_layout(loader.context(), signature_.binding_count())),
        layout_(create_pipeline_layout(loader.context(), signature_.push_constant_size(),
                                       set_layout_.get())) {}

  void launch(sdk::Stream& stream, const sdk::Launch& launch) override {
    signature_.check_arguments(launch);
    std::vector<std::byte> constants(signature_.push_constant_size());
    std::vector<VkDescriptorBufferInfo> bindings;
    std::vector<Access> accesses;
    accesses.reserve(launch.argument_count());
    auto member = signature_.members().begin();
    for (std::size_t i = 0; i < launch.argument_count(); ++i) {
      const sdk::Argument argument = launch.argument(i);
      const VkDeviceAddress address = device_address(argument.address);
      if (argument.is_buffer()) accesses.push_back({address, argument.size, argument.writes});
      if (argument.is_buffer() && signature_.binding_count() != 0) {
        bindings.push_back(binding_of(argument));
      } else {
        std::memcpy(constants.data() + member->offset,
                    argument.is_buffer() ? &address : argument.value, member->size);
        ++member;
      }
    }
    static_cast<CommandSink&>(stream).add(
        Dispatch{.pipeline = {pipeline_for(launch), layout_.get()},
                 .arguments = std::move(constants),
                 .cubes = launch.cube_count,
                 .set_layout = set_layout_.get(),
                 .bindings = std::move(bindings)},
        accesses, guess_seconds(loader_.context().adapter(), launch));
  }

 private:
  [[nodiscard]] VkDescriptorBufferInfo binding_of(const sdk::Argument& buffer) const {
    if (buffer.size == 0) return {loader_.placeholder(), 0, 1};
    return {memory_of(buffer.address).buffer(), buffer.address.offset, buffer.size};
  }

  VkPipeline pipeline_for(const sdk::Launch& launch) {
    const auto [x, y, z] = launch.cube_size;
    const std::tuple key{x, y, z, launch.shared_memory_size};
    const std::scoped_lock lock{mutex_};
    if (const auto built = pipelines_.find(key); built != pipelines_.end()) {
      return built->second.get();
    }
    PipelineRecipe recipe{.name = code_name_,
                          .code = binary_.words(),
                          .entry_point = name_.c_str(),
                          .constants = signature_.specialize(launch),
                          .layout = layout_.get()};
    const Adapter& adapter = loader_.context().adapter();
    if (const std::uint32_t size = adapter.kernel_target.plane_size;
        size != 1 && relies_on_plane_size(binary_)) {
      if (adapter.has_several_plane_sizes) recipe.plane_size = size;
      recipe.has_full_planes = x % size == 0;
    }
    auto pipeline = build_pipeline(loader_.context(), recipe);
    return pipelines_.emplace(key, std::move(pipeline)).first->second.get();
  }

  ModuleLoader& loader_;
  const spirv::Binary& binary_;
  std::string name_, code_name_;
  Signature signature_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint64_t>,
           Owned<VkPipeline>>
      pipelines_;
};

class Module final : public sdk::Module {
 public:
  Module(ModuleLoader& loader, const sdk::Code& code)
      : loader_(loader), name_(code.name), binary_(code.content) {
    // What a driver does with code that is beyond it is undefined.
    const Adapter& adapter = loader.context().adapter();
    const std::uint32_t newest = adapter.version >= VK_API_VERSION_1_3 ? 6 : 5;
    if (binary_.minor_version() > newest) {
      throw Error(ErrorCode::Unsupported,
                  fmt::format("it is SPIR-V 1.{}, and the device takes up to 1.{}",
                              binary_.minor_version(), newest));
    }
    for (const spirv::Instruction& capability : binary_.all(spirv::Op::OpCapability)) {
      const auto missing = adapter.missing_features.find(spv::Capability{capability[0]});
      if (missing == adapter.missing_features.end()) continue;
      throw Error(ErrorCode::Unsupported,
                  fmt::format("it needs {}, which the device lacks", missing->second));
    }
    if (adapter.is_old_lavapipe && is_of_language(binary_)) {
      throw Error(ErrorCode::Unsupported,
                  "lavapipe before Mesa 25 or LLVM 16 may give wrong results for a kernel of the "
                  "language; update it, or use the backend cpu");
    }
  }

  std::unique_ptr<sdk::Kernel> create_kernel(const std::string& name) override {
    return std::make_unique<Kernel>(loader_, binary_, name, name_);
  }

 private:
  ModuleLoader& loader_;
  std::string name_;
  spirv::Binary binary_;
};

}  // namespace

std::vector<sdk::CodeFormat> ModuleLoader::formats() const {
  return {{"glsl", true, ".comp"}, {"spirv", false, ".spv"}};
}

KernelTarget ModuleLoader::kernel_target() const { return context().adapter().kernel_target; }

std::string ModuleLoader::find_compiler(const std::string& /*format*/) { return find_shaderc(); }

sdk::Binary ModuleLoader::compile(const sdk::Code& source) {
  return {"spirv", compile_glsl(source, context().adapter().version)};
}

std::unique_ptr<sdk::Module> ModuleLoader::load(const sdk::Code& binary) {
  return std::make_unique<Module>(*this, binary);
}

VkBuffer ModuleLoader::placeholder() {
  const std::scoped_lock lock{mutex_};
  if (!placeholder_)
    placeholder_ = std::make_unique<PlainMemory>(heap_, sdk::MemoryKind::Device, 1);
  return placeholder_->buffer();
}

}  // namespace cubedock::vulkan
