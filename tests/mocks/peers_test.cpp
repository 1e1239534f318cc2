// Copies from one card to another.
#include "support.hpp"

#include <array>
#include <thread>

namespace cubedock::test {
namespace {

constexpr std::uint64_t count = 1000, size = count * sizeof(float);

TEST_CASE("a copy goes peer to peer where the driver allows it", "[cuda][hip]") {
  const mock::Settings settings =
      GENERATE(mock::Settings{}, mock::Settings{.has_peer_links = false},
               mock::Settings{.has_too_many_peers = true});
  const bool is_allowed = settings.has_peer_links && !settings.has_too_many_peers;
  const Cards cards{settings};
  const Stream first = cards[0].create_stream(), second = cards[1].create_stream();
  if (is_allowed && GENERATE(false, true)) driver().enable_access(1, 0);
  const Tensor source = filled(first, {count}, 5), destination = filled(second, {count}, 0);
  second.copy(destination, source);
  const mock::Traffic traffic = driver().take_traffic();
  CHECK(traffic.between_peers == (is_allowed ? size : 0));
  CHECK(traffic.with_host == (is_allowed ? 0 : 2 * size));
  CHECK(driver().last_error() == 0);
  CHECK(holds_only(second, destination, 5));
}

TEST_CASE("a peer copy is ordered on both cards, and the host waits for neither", "[cuda][hip]") {
  const Cards cards;
  const Stream first = cards[0].create_stream(), second = cards[1].create_stream();
  const Stream beside = cards[1].create_stream();
  const Tensor destination = filled(beside, {count}, 7), before = filled(beside, {count}, 0);
  driver().hold(true);
  std::optional<Tensor> source = filled(first, {count}, 1);
  beside.copy(before, destination);
  second.copy(destination, *source);
  CHECK(driver().take_traffic().between_peers == 0);

  SECTION("the source is written again") {
    first.fill(*source, 2);
    CHECK(holds_only(first, *source, 2));
  }
  SECTION("the source's memory is reused") {
    source.reset();
    CHECK(holds_only(first, filled(first, {count}, 2), 2));
  }
  SECTION("the source's memory is trimmed") {
    source.reset();
    cards[0].trim();
    first.synchronize();
    cards[0].trim();
  }
  SECTION("nothing else happens") {}
  CHECK(holds_only(beside, destination, 1));
  CHECK(holds_only(beside, before, 7));
}

TEST_CASE("any strides, a broadcast and a conversion cross without the host", "[cuda][hip]") {
  const Cards cards;
  const Stream first = cards[0].create_stream(), second = cards[1].create_stream();
  // The larger is more than one piece.
  const std::uint64_t rows = GENERATE(3, 1100), columns = 1000;
  const Tensor dense = counting(first, {rows, columns});
  const Tensor turned = counting(first, {columns, rows}).transposed();
  const Tensor source = std::array{dense, turned, dense.sliced(0, 1, 2)}[GENERATE(0, 1, 2)];
  const Tensor destination = std::array{
      second.allocate(DType::F32, {columns, rows}).transposed(),
      second.allocate(DType::F64, {rows, columns + 1}).sliced(1, 1, columns + 1)}[GENERATE(0, 1)];
  // In the destination's order, since the mock runs no kernel that would transpose it.
  const Tensor result = destination.strides()[0] == 1
                            ? second.allocate(DType::F32, {columns, rows}).transposed()
                            : second.allocate(DType::F32, {rows, columns});
  const std::vector<float> expected = first.download<float>(source.broadcast_to({rows, columns}));
  static_cast<void>(driver().take_traffic());

  driver().hold(true);
  second.copy(destination, source);
  second.copy(result, destination);
  second.synchronize();
  CHECK(driver().take_traffic().with_host == 0);
  driver().hold(false);
  CHECK((second.download<float>(result) == expected));
}

TEST_CASE("with no room to pack a view, a copy goes through the host", "[cuda][hip]") {
  const Cards cards{{}, {.memory = {.limit = std::uint64_t{8} << 20}}};
  const Stream first = cards[0].create_stream(), second = cards[1].create_stream();
  const Tensor source = filled(first, {2048, 1024}, 4).sliced(1, 0, 512);
  const Tensor destination = second.allocate(DType::F32, {2048, 512});
  second.copy(destination, source);
  CHECK(driver().take_traffic().between_peers == 0);
  CHECK(holds_only(second, destination, 4));
}

TEST_CASE("two threads copy in opposite directions", "[cuda][hip]") {
  const Cards cards;
  const std::array streams{cards[0].create_stream(), cards[1].create_stream()};
  const std::array tensors{filled(streams[0], {count}, 6), filled(streams[1], {count}, 6)};
  const auto pull = [&](int side) {
    for (int turn = 0; turn < 300; ++turn) streams[side].copy(tensors[side], tensors[1 - side]);
  };
  {
    const std::jthread other{pull, 1};
    pull(0);
  }
  CHECK(driver().take_traffic().between_peers == 600 * size);
  for (const int side : {0, 1}) CHECK(holds_only(streams[side], tensors[side], 6));
}

TEST_CASE("a fault before a peer copy reaches whoever reads its result", "[cuda][hip]") {
  const Cards cards;
  const Stream first = cards[0].create_stream(), second = cards[1].create_stream();
  const Tensor destination = filled(second, {count}, 0);
  driver().hold(true);
  second.copy(destination, filled(first, {count}, 1));
  driver().fault();
  check_refusal([&] { return second.download<float>(destination); }, "", ErrorCode::DeviceLost);
}

}  // namespace
}  // namespace cubedock::test
