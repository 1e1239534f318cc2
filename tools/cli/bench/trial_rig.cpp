#include "bench/rig.hpp"

namespace cubedock::tool {
namespace {

class TrialRig final : public Rig {
 public:
  TrialRig(const Device& device, RunnerOptions options)
      : stream_(device.create_stream()), options_(options) {}

  Lineup line_up(const Facts& facts, std::span<const KernelRequest> requests) override {
    const OperationTrial trial{stream_, facts};
    Lineup lineup;
    // A trial places its own operands, so a set is only a number.
    for (std::size_t set = 0; set < trial.set_count(); ++set) lineup.sets.push_back({.a = set});
    for (const KernelRequest& request : requests) {
      const auto prepare = [trial, request](const OperandSet& set) -> OwnRunner::Call {
        return [=](const Stream& stream) { trial.run(stream, set.a, request); };
      };
      const auto check = [trial, request, stream = stream_] {
        trial.reset();
        trial.run(stream, 0, request);
        return trial.check();
      };
      lineup.entrants.push_back({std::make_unique<OwnRunner>(stream_, options_, prepare), check});
    }
    return lineup;
  }

 private:
  Stream stream_;
  RunnerOptions options_;
};

}  // namespace

std::unique_ptr<Rig> make_trial_rig(const Device& device, RunnerOptions options) {
  return std::make_unique<TrialRig>(device, options);
}

}  // namespace cubedock::tool
