#include "runtime/support.hpp"

namespace cubedock::test {
namespace {

TEST_CASE("the contiguous policy packs tensors into one allocation", "[layout]") {
  const Device device = Runtime{Config{}}.device("cpu");
  const ContiguousMemoryLayoutPolicy policy{256};
  TensorGroup group = policy.apply(
      device.create_stream(),
      {{DType::F32, {3, 5}}, {DType::I8, {2, 3, 50}}, {DType::F32, {0, 8}}, {DType::F32, {64}}});
  CHECK(group.base.size() == 1024);
  const std::vector<Strides> strides{{5, 1}, {150, 50, 1}, {8, 1}, {1}};
  const std::vector<std::uint64_t> starts{0, 256, 768, 768};
  for (std::size_t i = 0; i < strides.size(); ++i) {
    CHECK(group.views.at(i).strides() == strides[i]);
    CHECK(group.views[i].layout().offset == starts[i]);
    CHECK(group.views[i].buffer() == group.base);
  }

  Tensor survivor = group.views[1];
  group = {};
  CHECK(device.memory_usage().total.allocations == 1);
  survivor = {};
  CHECK(device.memory_usage().total.allocations == 0);
}

TEST_CASE("policies handle the edges", "[layout]") {
  const ContiguousMemoryLayoutPolicy policy{64};
  CHECK(policy.plan({}).size == 0);
  CHECK(policy.plan({{DType::F64, {}}}).size == 64);
  CHECK_THROWS_WITH(policy.plan({{DType::I8, {1ULL << 32, 1ULL << 32}}}),
                    ContainsSubstring("too large"));
  CHECK_THROWS_WITH(policy.plan(std::vector<TensorDescriptor>(32, {DType::I8, {1ULL << 59}})),
                    ContainsSubstring("too large"));
  CHECK_THROWS_WITH(ContiguousMemoryLayoutPolicy{48}, ContainsSubstring("power of two"));
}

TEST_CASE("the pitched policy aligns rows and pads little", "[layout]") {
  const PitchedMemoryLayoutPolicy policy{256};
  CHECK(policy.strides({DType::F32, {7}}) == Strides{1});
  CHECK(policy.strides({DType::F32, {7, 1}}) == Strides{1, 1});
  CHECK(policy.strides({DType::F16, {2, 7, 3}}) == Strides{56, 8, 1});
  CHECK(policy.strides({DType::F32, {4, 129}}) == Strides{144, 1});
  CHECK(policy.strides({DType::BF16, {4, 4097}}) == Strides{4160, 1});
  CHECK(policy.strides({DType::BF16, {4, 4096}}) == Strides{4096, 1});
  for (std::uint64_t width = 2; width < 3000; ++width) {
    const std::uint64_t pitch = policy.strides({DType::I8, {2, width}})[0];
    REQUIRE((pitch % 16 == 0 && pitch >= width && pitch < width + 16 + width / 8));
  }
}

TEST_CASE("memory.layout decides how the runtime lays out its tensors", "[layout]") {
  const auto strides = [](MemoryLayout layout) {
    const Stream stream =
        Runtime{Config{.memory = {.layout = layout}}}.device("cpu").create_stream();
    return matmul(stream, stream.allocate(DType::F16, {2, 0}), stream.allocate(DType::F16, {0, 35}))
        .strides();
  };
  CHECK(strides(MemoryLayout::Pitched) == Strides{40, 1});
  CHECK(strides(MemoryLayout::Contiguous) == Strides{35, 1});
}

TEST_CASE("memory.pitch_alignment sets what rows are padded to", "[layout]") {
  const auto strides = [](const std::string& memory, DType dtype, const Shape& shape) {
    const Runtime runtime{Config::parse("memory: " + memory)};
    return runtime.device("cpu").create_stream().allocate(dtype, shape).strides();
  };
  CHECK(strides("{layout: pitched, pitch_alignment: 256}", DType::F16, {2, 35})[0] == 128);
  CHECK_THROWS_WITH(strides("{layout: pitched, pitch_alignment: 512}", DType::F16, {2, 35}),
                    ContainsSubstring("pitch_alignment must be at most 256 bytes"));
  CHECK(strides("{layout: pitched, pitch_alignment: 16}", DType::F16, {2, 4097})[0] == 4104);
  CHECK(strides("{layout: pitched, pitch_alignment: 2}", DType::F64, {2, 35})[0] == 35);
  CHECK(strides("{pitch_alignment: 512}", DType::F16, {2, 35})[0] == 35);
  CHECK_THROWS_WITH((PitchedMemoryLayoutPolicy{16, 48}), ContainsSubstring("power of two"));
}

TEST_CASE("users can supply a policy", "[layout]") {
  struct ByColumns final : MemoryLayoutPolicy {
    using MemoryLayoutPolicy::MemoryLayoutPolicy;
    Strides strides(const TensorDescriptor& matrix) const override { return {1, matrix.shape[0]}; }
  };
  const MemoryPlan plan = ByColumns{16}.plan({{DType::F32, {3, 5}}, {DType::F32, {2, 2}}});
  CHECK(plan.layouts.at(1).strides == Strides{1, 2});
  CHECK(plan.layouts[1].offset == 64);
  CHECK(plan.size == 80);
}

}  // namespace
}  // namespace cubedock::test
