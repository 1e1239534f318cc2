// Copies to the subject from another device of its backend.
#include "cases/cases.hpp"
#include "far_memory.hpp"

namespace cubedock::conform {
namespace {

/// Runs `check` with the first other device that the subject connects to.
auto with_peer(void (*check)(const Subject& subject, const Subject& peer)) {
  return [check](Subject& subject) {
    for (std::uint64_t i = 0; subject.plugin.device_info(subject.backend, i) != nullptr; ++i) {
      if (i == subject.index) continue;
      const std::unique_ptr<Subject> peer = subject.open_sibling(i);
      if (!peer) continue;
      std::array<std::uint32_t, 2> answers{};
      for (std::uint32_t& connected : answers) {
        subject.peer_copies.connect(subject.device, peer->device, &connected);
      }
      require(answers[0] == answers[1], "connect gave another answer the second time");
      if (answers[0] == 0) continue;
      subject.note("a copy from device {} to device {}", i, subject.index);
      return check(subject, *peer);
    }
    throw Skip{"the device connects to no other"};
  };
}

void exact_bytes(const Subject& subject, const Subject& peer) {
  Stream there{peer}, here{subject};
  check_copies(there, on_device, here, on_device, [&](auto to, auto from, std::uint64_t size) {
    subject.peer_copies.copy(here, to, peer.device, from, size);
  });
}

/// The peer writes the source, the subject copies it, and the peer overwrites it. Only fences keep
/// the three apart, and in each round another of them is late.
void fences(const Subject& subject, const Subject& peer) {
  constexpr std::uint64_t size = 65536;
  Stream there{peer}, here{subject};
  Backlog work_there{peer}, work_here{subject};
  const Memory stale = there.upload(pattern(size, 0)), source = there.upload(pattern(size, 0));
  const Memory seen{subject, on_device, size};
  for (const int round : {1, 2, 3, 4}) {
    const Memory fresh = there.upload(pattern(size, round));
    round % 2 == 1 ? work_there.queue(there) : work_here.queue(here);
    there.copy(source.at(), fresh.at(), size);
    here.wait(there.fence());
    subject.peer_copies.copy(here, seen.at(), peer.device, source.at(), size);
    there.wait(here.fence());
    there.copy(source.at(), stale.at(), size);
    there.finish();
    here.expect(seen.at(), pattern(size, round), "what was copied between two fences");
  }
}

void far_offsets(const Subject& subject, const Subject& peer) {
  const Spread piece{far + 4096, 1000};
  FarMemory from{peer}, to{subject};
  Stream there{peer}, here{subject};
  const Memory fresh = there.upload(pattern(piece.size, 1));
  const Memory stale = here.upload(pattern(piece.size, 2));
  from.scatter(there, piece, fresh.at());
  to.scatter(here, piece, stale.at());
  there.finish();
  subject.peer_copies.copy(here, to.at(piece.offset), peer.device, from.at(piece.offset),
                           piece.size);
  here.expect(to.at(piece.offset), pattern(piece.size, 1), fmt::format("offset {}", piece.offset));
}

}  // namespace

Cases peer_copies_cases() {
  return {
      {"peer_copies.copy", "A copy from a peer moves exactly its bytes, at any offsets.",
       with_peer(exact_bytes)},
      {"peer_copies.fences", "Streams of connected devices wait for each other's fences.",
       with_peer(fences)},
      {"peer_copies.far", rules::far, with_peer(far_offsets)},
  };
}

}  // namespace cubedock::conform
