#pragma once

#include "probes.hpp"

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace cubedock::conform {

struct Case {
  /// GROUP.NAME. A group that is named after an extension needs it.
  std::string name;
  std::string rule;
  std::function<void(Subject&)> run;
  const char* extension = nullptr;
};

using Cases = std::vector<Case>;

/// The types that a plugin's transform or matmul may be given.
inline constexpr std::array plugin_dtypes{DType::F32,  DType::F16, DType::BF16, DType::F64,
                                          DType::E4M3, DType::I8,  DType::I32};

/// Host memory, unless the device has that for copies alone.
inline std::uint32_t host_kind_for_kernels(const Subject& subject) {
  return subject.info.host_memory_is_for_copies != 0 ? on_device : on_host;
}

[[nodiscard]] Cases backend_cases();
[[nodiscard]] Cases memory_cases();
[[nodiscard]] Cases stream_cases();
[[nodiscard]] Cases virtual_memory_cases();
[[nodiscard]] Cases transform_cases();
[[nodiscard]] Cases timing_cases();
[[nodiscard]] Cases graphs_cases();
[[nodiscard]] Cases peer_copies_cases();
[[nodiscard]] Cases matmul_cases();
[[nodiscard]] Cases variant_cases();
[[nodiscard]] Cases attention_cases();
[[nodiscard]] Cases quantized_matmul_cases();
[[nodiscard]] Cases modules_cases();
[[nodiscard]] Cases launch_cases();
[[nodiscard]] Cases kernel_target_cases();
[[nodiscard]] Cases native_handles_cases();

using Copy = std::function<void(cubedock_address to, cubedock_address from, std::uint64_t size)>;

/// Many copies at once, each with untouched bytes around its destination. The source is memory of
/// the device of `there`, and `copy` queues on `here`.
void check_copies(Stream& there, std::uint32_t from_kind, Stream& here, std::uint32_t to_kind,
                  const Copy& copy);
void check_far_matmul(Subject& subject);
void check_integer_atomics(const Subject& subject, DType dtype);
void check_float_atomics(const Subject& subject);

/// Records `commands`, and destroys the recorder. Call `require_graphs` first.
[[nodiscard]] Owned<cubedock_graph> record(const Subject& subject,
                                           const std::function<void(cubedock_stream*)>& commands);

inline void require_graphs(const Subject& subject) {
  if (!subject.graphs.present()) throw Skip{"the device lacks " CUBEDOCK_EXTENSION_GRAPHS};
}

}  // namespace cubedock::conform
