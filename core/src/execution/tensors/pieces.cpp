#include "execution/tensors/pieces.hpp"

#include "support/arithmetic.hpp"
#include "support/errand.hpp"

#include <cubedock/error.hpp>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

namespace cubedock::detail {
namespace {

/// Small enough that the host fills one piece while the device takes the last.
constexpr std::uint64_t piece_size = 4 * mib;
/// One thread's memcpy is slower than the bus.
constexpr std::uint64_t max_threads = 4;
constexpr std::uint64_t least_pieces_per_thread = 2;

}  // namespace

View Piece::of(View view) const {
  for (std::size_t outer = 0; outer < axis; ++outer)
    view.narrow(outer, start[outer], start[outer] + 1);
  view.narrow(axis, start[axis], start[axis] + length);
  return view;
}

std::vector<Piece> cut(std::span<View* const> views) {
  const View& view = *views.front();
  if (view.element_count() == 0) return {};
  collapse(views);
  std::uint64_t most = piece_size;
  for (const View* each : views) most = std::min(most, piece_size / size_of(each->dtype));

  std::size_t axis = view.rank - 1;
  std::uint64_t slab = 1;  // The elements in one step along `axis`.
  for (; axis > 0 && slab * view.shape[axis] <= most; --axis) slab *= view.shape[axis];
  const std::uint64_t step = most / slab;

  std::vector<Piece> pieces;
  std::uint64_t elements = 0;
  for_each_index(view.shape, axis, [&](Extents start) {
    for (; start[axis] < view.shape[axis]; start[axis] += step) {
      const std::uint64_t length = std::min(step, view.shape[axis] - start[axis]);
      pieces.push_back({start, axis, length, elements});
      elements += length * slab;
    }
  });
  return pieces;
}

void for_each_piece(std::span<const Piece> pieces, const std::function<void(const Piece&)>& move) {
  std::uint64_t threads = std::min(pieces.size() / least_pieces_per_thread, max_threads);
  if (threads > 1) threads = std::min<std::uint64_t>(threads, std::thread::hardware_concurrency());

  std::atomic<std::size_t> next = 0;
  const auto work_until_refused = [&]() -> const Piece* {
    for (std::size_t index = next++; index < pieces.size(); index = next++) {
      try {
        move(pieces[index]);
      } catch (const Error& refusal) {
        if (refusal.code() != ErrorCode::OutOfMemory) throw;
        return &pieces[index];
      }
    }
    return nullptr;
  };

  if (threads > 1) {
    std::vector<const Piece*> refused(threads);
    std::deque<Errand> helpers;
    while (--threads > 0) {
      helpers.emplace_back([&, slot = &refused[threads]] { *slot = work_until_refused(); });
    }
    try {
      refused.front() = work_until_refused();
      for (Errand& helper : helpers) helper.wait();
    } catch (...) {
      next = pieces.size();  // The helpers must end before this call can.
      throw;
    }
    for (const Piece* piece : refused) {
      if (piece != nullptr) move(*piece);
    }
  }
  for (std::size_t index = next; index < pieces.size(); ++index) move(pieces[index]);
}

}  // namespace cubedock::detail
