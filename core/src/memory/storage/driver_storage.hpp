#pragma once

#include "loader/driver.hpp"
#include "memory/storage/storage.hpp"

namespace cubedock::detail {

/// A plugin's memory of one kind.
class DriverStorage final : public Storage {
 public:
  DriverStorage(const Driver& driver, std::uint32_t kind) : driver_(driver), kind_(kind) {}

  [[nodiscard]] StorageProperties properties() const override;
  [[nodiscard]] RawMemory allocate(std::uint64_t size) override;
  void free(RawMemory memory) noexcept override;
  [[nodiscard]] RawMemory reserve(std::uint64_t size) override;
  void commit(RawMemory range, std::uint64_t offset, std::uint64_t size) override;
  void decommit(RawMemory range, std::uint64_t offset, std::uint64_t size) override;

 private:
  [[nodiscard]] RawMemory describe(cubedock_memory* handle, void* host_pointer) const;

  const Driver& driver_;
  std::uint32_t kind_;
};

}  // namespace cubedock::detail
