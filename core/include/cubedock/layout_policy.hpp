// How new tensors are laid out, and how several share one allocation.
#pragma once

#include <cubedock/buffer.hpp>
#include <cubedock/export.hpp>
#include <cubedock/tensor.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace cubedock {

class Stream;

struct TensorDescriptor {
  DType dtype = DType::F32;
  Shape shape{};
};

struct MemoryPlan {
  std::uint64_t size = 0;
  std::vector<TensorLayout> layouts{};
};

struct TensorGroup {
  Buffer base{};
  std::vector<Tensor> views{};
};

/// To supply a policy, override `strides`.
class CUBEDOCK_API MemoryLayoutPolicy {
 public:
  /// `alignment` is a power of two.
  explicit MemoryLayoutPolicy(std::uint64_t alignment);
  virtual ~MemoryLayoutPolicy();

  [[nodiscard]] std::uint64_t alignment() const { return alignment_; }
  [[nodiscard]] virtual Strides strides(const TensorDescriptor& descriptor) const = 0;

  /// Places the tensors one after another, each at a multiple of the alignment.
  [[nodiscard]] MemoryPlan plan(const std::vector<TensorDescriptor>& descriptors) const;
  /// Makes one allocation for the plan, and a view for each descriptor.
  [[nodiscard]] TensorGroup apply(const Stream& stream,
                                  const std::vector<TensorDescriptor>& descriptors,
                                  Lifetime lifetime = Lifetime::Transient) const;

 private:
  std::uint64_t alignment_;
};

/// Row-major with no padding.
class CUBEDOCK_API ContiguousMemoryLayoutPolicy final : public MemoryLayoutPolicy {
 public:
  using MemoryLayoutPolicy::MemoryLayoutPolicy;
  [[nodiscard]] Strides strides(const TensorDescriptor& descriptor) const override;
};

/// Pads rows so that each starts aligned, which keeps odd widths on the fast matmul path.
class CUBEDOCK_API PitchedMemoryLayoutPolicy final : public MemoryLayoutPolicy {
 public:
  /// Rows are padded to a multiple of `pitch_alignment` bytes, a power of two. By default that is
  /// from 16 to 128, by their length.
  explicit PitchedMemoryLayoutPolicy(std::uint64_t alignment,
                                     std::optional<std::uint64_t> pitch_alignment = {});
  [[nodiscard]] Strides strides(const TensorDescriptor& descriptor) const override;

 private:
  std::optional<std::uint64_t> pitch_alignment_;
};

}  // namespace cubedock
