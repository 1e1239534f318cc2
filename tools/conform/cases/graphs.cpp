// Graphs of copies. The other extensions have cases for recording their own commands.
#include "cases/commands.hpp"

namespace cubedock::conform {
namespace {

constexpr std::uint64_t cell_size = 4096, cell_count = 12;

/// Cells of memory, and a graph that moves each one up by one. The cells count its replays.
struct Shifter {
  explicit Shifter(const Subject& subject)
      : subject(subject),
        stream(subject),
        bytes(pattern(cell_count * cell_size, 1)),
        cells(stream.upload(bytes)),
        graph(record(subject, [&](cubedock_stream* recorder) {
          for (std::uint64_t cell = 0; cell + 1 < cell_count; ++cell) {
            subject.plugin.copy(recorder, cells.at(cell * cell_size),
                                cells.at((cell + 1) * cell_size), cell_size);
          }
        })) {}

  void replay(const Stream& on) {
    subject.graphs.replay(on, graph);
    std::copy(bytes.begin() + cell_size, bytes.end(), bytes.begin());
  }
  void expect(std::string_view what) { stream.expect(cells.at(), bytes, what); }

  const Subject& subject;
  Stream stream;
  Bytes bytes;
  Memory cells;
  Owned<cubedock_graph> graph;
};

void replay(Subject& subject) {
  Shifter shifter{subject};
  shifter.expect("memory after recording alone");
  shifter.replay(shifter.stream);
  shifter.expect("memory after one replay");
  shifter.bytes = pattern(shifter.bytes.size(), 2);
  const Memory fresh = shifter.stream.upload(shifter.bytes);
  Backlog backlog{subject};
  backlog.queue(shifter.stream);
  shifter.stream.copy(shifter.cells.at(), fresh.at(), fresh.size);
  for (int count = 0; count < 5; ++count) shifter.replay(shifter.stream);
  shifter.expect("memory after a copy of new contents and five replays");
}

void other_streams(Subject& subject) {
  Shifter shifter{subject};
  const Stream other{subject};
  for (int count = 0; count < 3; ++count) {
    shifter.replay(shifter.stream);
    other.wait(shifter.stream.fence());
    shifter.replay(other);
    shifter.stream.wait(other.fence());
  }
  shifter.expect("memory after replays on two streams in turn");
  other.finish();
}

void destroy_in_flight(Subject& subject) {
  Shifter shifter{subject};
  Backlog backlog{subject};
  backlog.queue(shifter.stream);
  shifter.replay(shifter.stream);
  shifter.replay(shifter.stream);
  shifter.graph.reset();
  // A new graph is likely to take the old one's place.
  const auto other = record(subject, [](cubedock_stream*) {});
  subject.graphs.replay(shifter.stream, other);
  shifter.expect("memory after two replays of a destroyed graph, and one of an empty graph");
}

void meanwhile(Subject& subject) {
  Stream stream{subject};
  const Bytes bytes = pattern(cell_size, 1), old = pattern(cell_size, 2);
  const Memory source = stream.upload(bytes);
  Memory target;
  const auto graph = record(subject, [&](cubedock_stream* recorder) {
    target = stream.upload(old);
    subject.plugin.copy(recorder, target.at(), source.at(), cell_size);
    const auto abandoned =
        subject.graphs.create_recorder.create(subject.plugin.destroy_stream, subject.device);
    subject.plugin.copy(abandoned, source.at(), target.at(), cell_size);
    static_cast<void>(Memory{subject, on_host, cell_size});
    stream.expect(target.at(), old, "memory that a recorder was to write");
  });
  subject.graphs.replay(stream, graph);
  stream.expect(target.at(), bytes, "memory that was allocated while recording");
}

void release_graphs(Subject& subject) {
  const Stream stream{subject};
  Marker marker{subject};
  expect_no_leak("graph", 32, [&] {
    const auto graph = record(subject, [&](cubedock_stream* recorder) { marker.queue(recorder); });
    subject.graphs.replay(stream, graph);
    stream.finish();
    return graph.share();
  });
}

std::vector<Mover> graph_movers(const Subject& subject, std::uint64_t rows) {
  const std::uint64_t bytes = rows * Mover::width * size_of(DType::F32);
  return {{fmt::format("the replay of a graph that copies {} bytes", bytes),
           [&subject, bytes](cubedock_stream* stream, const Mover::Addresses& at) {
             subject.graphs.replay(stream, record(subject, [&](cubedock_stream* recorder) {
                                     subject.plugin.copy(recorder, at.to, at.from, bytes);
                                   }));
           }}};
}

}  // namespace

Owned<cubedock_graph> record(const Subject& subject,
                             const std::function<void(cubedock_stream*)>& commands) {
  const GraphsSlots& graphs = subject.graphs;
  const auto recorder =
      graphs.create_recorder.create(subject.plugin.destroy_stream, subject.device);
  commands(recorder);
  return graphs.finish_recording.create(graphs.destroy_graph, recorder);
}

Cases graphs_cases() {
  const Cases own{
      {"graphs.replay", "A recorder runs nothing, and each replay runs its commands in order.",
       replay},
      {"graphs.other_streams", "A graph replays on any stream.", other_streams},
      {"graphs.destroy_in_flight", "A graph may be destroyed while its replays are in flight.",
       destroy_in_flight},
      {"graphs.meanwhile",
       "While recording, the host may allocate, use streams and destroy an unfinished recorder.",
       meanwhile},
      {"graphs.release", rules::release, release_graphs},
  };
  return with_command_cases(own, "graphs", graph_movers);
}

}  // namespace cubedock::conform
