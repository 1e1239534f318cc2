#pragma once

#include "loader/driver.hpp"
#include "support/fail.hpp"

namespace cubedock::detail {

/// For what a kernel of the language would do, where there is none. Says why, if the device has no
/// kernel target at all.
[[noreturn]] inline void fail_without_kernel(const Driver& driver, std::string_view purpose) {
  if (driver.kernel_target) driver.fail_without(purpose);
  fail(ErrorCode::Unsupported, "{} does not support {}: {}", driver.id, purpose,
       driver.id.starts_with("cpu:")
           ? "it needs an x86-64 processor with AVX2, and a max_vector_bits of 256 or more"
           : "it needs a kernel target, and the plugin names none");
}

}  // namespace cubedock::detail
