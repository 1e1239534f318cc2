// A generated program as a kernel of the language, on a device.
#pragma once

#include "differential/program.hpp"

#include <cubedock/lang/kernel.hpp>
#include <cubedock/stream.hpp>

namespace cubedock::test::differential {

[[nodiscard]] lang::Number number_of(DType dtype, Word word);
/// Its parameters are the global memories and then the scalars. It views the program.
[[nodiscard]] lang::Definition definition_of(const Program& program);

class Launch {
 public:
  /// Uploads the data. It views the program.
  Launch(const Stream& stream, const Program& program);

  [[nodiscard]] Code code() const;
  /// Runs the kernel, and describes the first elements that differ. Empty if none does.
  [[nodiscard]] std::string differences_from(const std::vector<Storage>& expected) const;

 private:
  [[nodiscard]] std::vector<lang::Argument> arguments() const;

  Stream stream_;
  const Program& program_;
  lang::Kernel kernel_;
  lang::LaunchOptions options_;
  std::vector<Buffer> buffers_;
  std::vector<Tensor> tensors_;
};

}  // namespace cubedock::test::differential
