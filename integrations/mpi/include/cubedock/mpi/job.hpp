// A rank's place in the job: its life, its device and its share of an axis.
#pragma once

#include <cubedock/interop.hpp>
#include <cubedock/mpi/detail/agreement.hpp>
#include <cubedock/runtime.hpp>

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::mpi {

/// Starts MPI, calls `program`, and finishes MPI. If it throws, this prints the message and ends
/// the whole job with status 1, since the other ranks may be waiting for this one.
inline void run(const std::function<void()>& program) {
  int provided = 0;
  detail::check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  const auto end_job = [](const char* message) {
    std::fprintf(stderr, "rank %d ends the job: %s\n", detail::rank_in(MPI_COMM_WORLD), message);
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, 1);
  };
  try {
    program();
  } catch (const std::exception& failure) {
    end_job(failure.what());
  } catch (...) {
    end_job("an exception that is no std::exception");
  }
  detail::check(MPI_Finalize());
}

/// Deals each host's devices out to its ranks in turn. They are the backend's devices of the best
/// kind that it has, and the backend is by default the one that the runtime prefers. Naming
/// one starts no other. Collective.
[[nodiscard]] inline Device local_device(const Runtime& runtime, MPI_Comm ranks,
                                         std::string_view backend = {}) {
  MPI_Comm host = MPI_COMM_NULL;
  detail::check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  const auto local_rank = static_cast<std::size_t>(detail::rank_in(host));
  detail::check(MPI_Comm_free(&host));

  std::vector<Device> opened;
  detail::all_or_none(ranks, [&] {
    // Only listing leaves the other ranks' devices unopened.
    std::vector<DeviceDescription> devices =
        backend.empty() ? runtime.devices() : runtime.devices(backend);
    if (backend.empty() ? !runtime.config().backends.empty() : devices.front().is_listed) {
      std::erase_if(devices, [](const DeviceDescription& device) { return !device.is_listed; });
    }
    if (devices.empty()) return opened.push_back(runtime.device());  // Its refusal says why.
    std::erase_if(devices, [best = devices.front()](const DeviceDescription& device) {
      return device.backend != best.backend || device.info.kind != best.info.kind;
    });
    opened.push_back(runtime.device(devices[local_rank % devices.size()].id));
  });
  return opened.front();
}

/// Indices `begin` up to, not including, `end`.
struct Shard {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// This rank's part of an axis. The parts follow the ranks' order, and differ by at most one.
[[nodiscard]] inline Shard shard_of(std::uint64_t extent, MPI_Comm ranks) {
  const auto count = static_cast<std::uint64_t>(detail::size_of(ranks));
  const auto start = [&](std::uint64_t rank) {
    return rank * (extent / count) + std::min(rank, extent % count);
  };
  const auto rank = static_cast<std::uint64_t>(detail::rank_in(ranks));
  return {start(rank), start(rank + 1)};
}

/// Whether MPI is given this device's own addresses. Otherwise the data is staged on the host.
[[nodiscard]] inline bool takes_pointers_of(const Device& device) {
  if (!std::ranges::count(device.extensions(), "cubedock.native_handles")) return false;
  const std::string api = native_device(device).api;
#ifdef OMPI_HAVE_MPI_EXT_CUDA
  if (api == "cuda") return MPIX_Query_cuda_support() != 0;
#endif
#ifdef OMPI_HAVE_MPI_EXT_ROCM
  if (api == "hip") return MPIX_Query_rocm_support() != 0;
#endif
  return api == "host";
}

}  // namespace cubedock::mpi
