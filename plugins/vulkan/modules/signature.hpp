// What a user's shader takes, and how a launch's arguments and sizes meet that.
#pragma once

#include "driver/adapter.hpp"
#include "modules/spirv.hpp"

#include <cubedock/sdk/modules.hpp>

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace cubedock::vulkan {

/// A member of the block of push constants.
struct Member {
  std::string name;
  std::uint32_t offset = 0;
  std::uint64_t size = 0;
  bool is_structure = false;
  bool can_hold_address = false;
};

/// All its functions refuse, with the reason, what the shader or the device cannot take.
class Signature {
 public:
  Signature(const Adapter& adapter, const spirv::Binary& binary, const std::string& entry_point);

  /// The storage buffers of set 0, gaps included. Without any, buffers go by their addresses.
  [[nodiscard]] std::uint32_t binding_count() const { return binding_count_; }
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  [[nodiscard]] std::uint32_t push_constant_size() const { return push_constant_size_; }

  /// Checks the number of arguments, and each against its binding or member.
  void check_arguments(const sdk::Launch& launch) const;
  /// Gives the shader the launch's cube size and shared memory.
  [[nodiscard]] spirv::Specialization specialize(const sdk::Launch& launch) const;

 private:
  void add_binding(spirv::Id variable, spirv::StorageClass storage, spirv::Id type);
  void read_members(spirv::Id block);
  void read_cube_size(spirv::Id function);
  void check_binding(std::size_t index, const sdk::Argument& buffer, std::uint32_t binding) const;

  const Adapter& adapter_;
  const spirv::Binary& binary_;
  std::uint32_t binding_count_ = 0;
  std::vector<std::uint32_t> write_only_bindings_;
  std::vector<Member> members_;
  std::uint32_t push_constant_size_ = 0;
  std::vector<spirv::Id> shared_types_;
  /// The constants that give the cube's size; else it is `fixed_cube_size_`.
  std::optional<std::array<spirv::Id, 3>> cube_size_ids_;
  std::array<std::uint32_t, 3> fixed_cube_size_{};
};

}  // namespace cubedock::vulkan
