// A twin on a GPU has the launch of the language's kernel. It takes the output, the inputs, and
// then the sizes as 32-bit integers.
#include "highway.hpp"
#include "problems.hpp"

#include <algorithm>
#include <map>

namespace cubedock::bench {
namespace {

const std::map<std::string, std::string> sources{
#include "twins.inc"
};

Run launching(const Kernel& kernel, const Problem& problem) {
  const auto [x, y, z] = problem.options.cube_count.axes;
  const LaunchOptions options{
      {static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(y), static_cast<std::uint32_t>(z)},
      problem.options.cube_size};
  return [=](const Stream& stream, const Tensor& out) {
    std::vector<KernelArgument> arguments{writes(out)};
    for (const Tensor& input : problem.inputs) arguments.emplace_back(reads(input));
    arguments.insert(arguments.end(), problem.sizes.begin(), problem.sizes.end());
    launch_with(stream, kernel, options, arguments);
  };
}

}  // namespace

Run twin_of(const Problem& problem, const Device& device) {
  const std::vector<std::string> formats = device.code_formats();
  const auto takes = [&](const char* format) { return std::ranges::count(formats, format) != 0; };
  if (takes("cuda")) {
    return launching(Module{device, {"cuda", sources.at("twins.cu")}}.kernel(problem.name),
                     problem);
  }
  if (const auto glsl = sources.find(problem.name + ".comp");
      glsl != sources.end() && takes("glsl")) {
    return launching(Module{device, {"glsl", glsl->second}}.kernel("main"), problem);
  }
#ifdef CUBEDOCK_HAS_HIGHWAY
  if (takes("callable")) return highway_twin(problem, device);
#endif
  return {};
}

}  // namespace cubedock::bench
