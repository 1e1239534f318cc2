// Where a unit is in its launch, and how units work together.
#pragma once

#include <cubedock/lang/value.hpp>

#include <optional>

namespace cubedock::lang {

/// 0, 1 or 2 for x, y or z. With none, the three count as one, in which x moves fastest.
using Axis = std::optional<int>;

[[nodiscard]] CUBEDOCK_API Index unit_pos(Axis axis = {}, Where where = Where::current());
[[nodiscard]] CUBEDOCK_API Index cube_pos(Axis axis = {}, Where where = Where::current());
/// `cube_pos(axis) * cube_size(axis) + unit_pos(axis)`
[[nodiscard]] CUBEDOCK_API Index absolute_pos(Axis axis = {}, Where where = Where::current());
[[nodiscard]] CUBEDOCK_API Index cube_count(Axis axis = {}, Where where = Where::current());
/// It is known as the kernel is traced, and so is `plane_size`.
[[nodiscard]] CUBEDOCK_API Index cube_size(Axis axis = {}, Where where = Where::current());

/// A plane is so many units that follow each other in a cube. The cube's last may have fewer.
[[nodiscard]] CUBEDOCK_API Index plane_size();
/// The plane's position in its cube, and the unit's in its plane.
[[nodiscard]] CUBEDOCK_API Index plane_pos();
[[nodiscard]] CUBEDOCK_API Index lane_pos();

// All the units of a cube must reach each of the following together.

/// What the cube's units wrote before it, to any memory, they can all read after it.
CUBEDOCK_API void barrier(Where where = Where::current());
/// Each unit gets the result. Floats that are narrower than f32 are summed in f32.
[[nodiscard]] CUBEDOCK_API Value<> cube_sum(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> cube_min(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> cube_max(const Operand& x);

// All the units of a plane must reach each of the following together.

CUBEDOCK_API void plane_barrier(Where where = Where::current());
[[nodiscard]] CUBEDOCK_API Value<> plane_sum(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> plane_min(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> plane_max(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> plane_any(const Operand& condition);
[[nodiscard]] CUBEDOCK_API Value<> plane_all(const Operand& condition);
/// An i64 in which bit i is the condition of lane i.
[[nodiscard]] CUBEDOCK_API Value<> plane_ballot(const Operand& condition);
/// The `x` of that lane, or 0 where the plane has no such lane.
[[nodiscard]] CUBEDOCK_API Value<> plane_shuffle(const Operand& x, const Operand& lane);

}  // namespace cubedock::lang
