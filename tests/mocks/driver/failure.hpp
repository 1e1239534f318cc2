// The errors that both vendors have, by the numbers that both give them.
#pragma once

#include <string>
#include <utility>

namespace cubedock::mock {

enum class Status {
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  PeerAccessUnsupported = 217,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  PeerAccessAlreadyEnabled = 704,
  TooManyPeers = 711,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
};

struct Failure {
  Status status;
  std::string rule;
};

inline void require(bool holds, const char* rule, Status status = Status::InvalidValue) {
  if (!holds) throw Failure{status, rule};
}

/// For what no driver checks, and a card would fault on or get wrong.
inline void require_on_card(bool holds, const char* rule) {
  require(holds, rule, Status::IllegalAddress);
}

}  // namespace cubedock::mock
