#include "conform.hpp"
#include "worker.hpp"

#include <cubedock/plugin_attention.h>
#include <cubedock/plugin_quantized_matmul.h>

#include <poll.h>

#include <algorithm>

namespace cubedock::conform {
namespace {

Cases all_cases() {
  Cases all;
  const auto add = [&](const Cases& group, const char* extension = nullptr) {
    for (const Case& next : group) all.push_back({next.name, next.rule, next.run, extension});
  };
  add(backend_cases());
  add(memory_cases());
  add(stream_cases());
  add(virtual_memory_cases(), CUBEDOCK_EXTENSION_VIRTUAL_MEMORY);
  add(transform_cases(), CUBEDOCK_EXTENSION_TRANSFORM);
  add(timing_cases(), CUBEDOCK_EXTENSION_TIMING);
  add(graphs_cases(), CUBEDOCK_EXTENSION_GRAPHS);
  add(peer_copies_cases(), CUBEDOCK_EXTENSION_PEER_COPIES);
  add(modules_cases(), CUBEDOCK_EXTENSION_MODULES);
  add(launch_cases(), CUBEDOCK_EXTENSION_MODULES);
  add(kernel_target_cases(), CUBEDOCK_EXTENSION_KERNEL_TARGET);
  add(native_handles_cases(), CUBEDOCK_EXTENSION_NATIVE_HANDLES);
  add(matmul_cases(), CUBEDOCK_EXTENSION_MATMUL);
  add(variant_cases(), CUBEDOCK_EXTENSION_MATMUL);
  add(attention_cases(), CUBEDOCK_EXTENSION_ATTENTION);
  add(quantized_matmul_cases(), CUBEDOCK_EXTENSION_QUANTIZED_MATMUL);
  // Last, since a driver's validation then names whatever the other cases left behind.
  add({{"backend.close", rules::release, &Subject::close}});
  return all;
}

Cases select(const std::vector<std::string>& names) {
  const auto selects = [](const std::string& name, const Case& one) {
    return (one.name + '.').starts_with(name + '.');
  };
  Cases cases = all_cases();
  for (const std::string& name : names) {
    if (std::ranges::any_of(cases, [&](const Case& one) { return selects(name, one); })) continue;
    throw Error(ErrorCode::InvalidArgument,
                fmt::format("there is no case or group '{}'; --list names them", name));
  }
  std::erase_if(cases, [&](const Case& one) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return selects(name, one); });
  });
  return cases;
}

/// Hands each case to the next free worker, and replaces a worker whose case has failed.
class Run {
 public:
  Run(const Request& request, const std::function<void(const Result&)>& on_result)
      : request_(request),
        on_result_(on_result),
        cases_(select(request.cases)),
        report_{.results = list_cases(request.cases)},
        jobs_(request.jobs) {}

  Report finish() {
    for (std::vector<pollfd> busy; !(busy = hand_out()).empty();) {
      poll(busy.data(), busy.size(), 100);
      for (Job& job : jobs_) {
        if (job.result != nullptr && job.worker->collect(*job.result)) conclude(job);
      }
    }
    for (; next_ < cases_.size(); ++next_) {
      report_.results[next_].detail = "the device does not open";
      on_result_(report_.results[next_]);
    }
    return report_;
  }

 private:
  struct Job {
    std::optional<Worker> worker;
    Result* result = nullptr;
  };

  std::vector<pollfd> hand_out() {
    std::vector<pollfd> busy;
    for (Job& job : jobs_) {
      if (job.result == nullptr && opens_ && next_ < cases_.size()) {
        if (!job.worker) job.worker.emplace(request_, cases_);
        job.result = &report_.results[next_];
        job.worker->begin(next_++);
      }
      if (job.result != nullptr) busy.push_back({job.worker->socket(), POLLIN, 0});
    }
    return busy;
  }

  void conclude(Job& job) {
    const Trail& trail = job.worker->trail();
    if (!trail.device.get().empty()) {
      report_.device = trail.device.get();
      report_.device_name = trail.device_name.get();
      report_.file = trail.file.get();
    } else if (job.worker->refusal() && report_.device.empty()) {
      throw Error{*job.worker->refusal()};
    } else {
      opens_ = false;
    }
    on_result_(*job.result);
    if (job.result->verdict > Verdict::Skipped) job.worker.reset();
    job.result = nullptr;
  }

  const Request& request_;
  const std::function<void(const Result&)>& on_result_;
  const Cases cases_;
  Report report_;
  std::vector<Job> jobs_;
  std::size_t next_ = 0;
  bool opens_ = true;
};

}  // namespace

std::vector<Result> list_cases(const std::vector<std::string>& names) {
  std::vector<Result> results;
  for (const Case& one : select(names)) {
    results.push_back({one.name, one.extension != nullptr ? one.extension : "", one.rule});
  }
  return results;
}

Report run_suite(const Request& request, const std::function<void(const Result&)>& on_result) {
  return Run{request, on_result}.finish();
}

}  // namespace cubedock::conform
