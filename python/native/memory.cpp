// Buffers, tensors, streams, and the policies behind them.
#include "binding.hpp"

#include <span>

namespace cubedock::python {
namespace {

template <class Memory, class... Offset>
void upload_into(const Stream& stream, const Memory& destination, nb::handle source,
                 Offset... offset) {
  const HostBytes bytes{source, PyBUF_SIMPLE};
  const ReleasedGil released;
  stream.upload_into(destination, bytes.span(), offset...);
}

void download_into(const Stream& stream, nb::handle destination, const Tensor& source) {
  const HostBytes bytes{destination, PyBUF_WRITABLE};
  const ReleasedGil released;
  stream.download_into(bytes.span(), source);
}

void get_into(const PendingDownload& download, nb::handle destination) {
  const HostBytes bytes{destination, PyBUF_WRITABLE};
  const ReleasedGil released;
  download.get_into(bytes.span());
}

Lifetime lifetime_of(bool persistent) {
  return persistent ? Lifetime::Persistent : Lifetime::Transient;
}

void bind_tensors(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer")
      .def("size", &Buffer::size)
      .def("is_same", [](const Buffer& buffer, const Buffer& other) { return buffer == other; })
      .def("placement", [](const Buffer& buffer) {
        return Record<"Placement">::of(buffer.placement().page, buffer.placement().offset);
      });

  nb::class_<Tensor>(module, "Tensor")
      .def("__init__",
           [](Tensor* tensor, Buffer buffer, std::string_view dtype, Shape shape, Strides strides,
              std::uint64_t offset) {
             new (tensor)
                 Tensor{std::move(buffer),
                        {parse_dtype(dtype), std::move(shape), std::move(strides), offset}};
           })
      .def("buffer", &Tensor::buffer, nb::rv_policy::copy)
      .def("layout", [](const Tensor& tensor) { return to_record(tensor.layout()); })
      .def("dtype", [](const Tensor& tensor) { return to_string(tensor.dtype()); })
      .def("is_contiguous", &Tensor::is_contiguous)
      .def("transposed", &Tensor::transposed)
      .def("permuted", &Tensor::permuted)
      .def("broadcast_to", &Tensor::broadcast_to)
      .def("reshaped", &Tensor::reshaped);
}

void bind_streams(nb::module_& module) {
  nb::class_<Event>(module, "Event", "A point in a stream.")
      .def("reached", &Event::reached, without_gil)
      .def("wait", &Event::wait, without_gil, "Blocks the calling thread.");

  nb::class_<Timestamp>(module, "Timestamp", "The device's clock at a point in a stream.")
      .def("seconds_since", &Timestamp::seconds_since, "start"_a, without_gil,
           "Blocks until both are reached.");

  const nb::class_<Graph> graph{module, "Graph"};

  nb::class_<PendingDownload>(module, "PendingDownload")
      .def("ready", &PendingDownload::ready, without_gil)
      .def("wait", &PendingDownload::wait, without_gil)
      .def("get_into", &get_into);

  nb::class_<Stream>(module, "Stream")
      .def("device", &Stream::device)
      .def(
          "allocate_buffer",
          [](const Stream& stream, std::uint64_t size, bool persistent) {
            return stream.allocate(size, lifetime_of(persistent));
          },
          without_gil)
      .def(
          "allocate",
          [](const Stream& stream, std::string_view dtype, const Shape& shape, bool persistent) {
            return stream.allocate(parse_dtype(dtype), shape, lifetime_of(persistent));
          },
          without_gil)
      .def("upload_into", &upload_into<Tensor>)
      .def("download_into", &download_into)
      .def("upload_bytes", &upload_into<Buffer, std::uint64_t>)
      .def("download_async", &Stream::download_async, without_gil)
      .def("copy", &Stream::copy, without_gil)
      .def("fill", static_cast<void (Stream::*)(const Tensor&, double) const>(&Stream::fill),
           without_gil)
      .def("fill_i64", &Stream::fill<std::int64_t>, without_gil)
      .def("replay", &Stream::replay, without_gil)
      .def("create_event", &Stream::create_event, without_gil)
      .def("create_timestamp", &Stream::create_timestamp, without_gil)
      .def("wait", &Stream::wait, without_gil)
      .def(
          "follow",
          [](const Stream& stream, const Stream& other) { stream.wait(other.create_event()); },
          without_gil)
      .def("synchronize", &Stream::synchronize, without_gil);
}

/// Gives the strides that a policy in Python chose, one descriptor after another.
class ChosenStrides final : public MemoryLayoutPolicy {
 public:
  ChosenStrides(std::uint64_t alignment, std::vector<Strides> chosen)
      : MemoryLayoutPolicy(alignment), chosen_(std::move(chosen)) {}
  [[nodiscard]] Strides strides(const TensorDescriptor&) const override {
    return chosen_.at(next_++);
  }

 private:
  std::vector<Strides> chosen_;
  mutable std::size_t next_ = 0;
};

Record<"MemoryPlan"> plan_memory(std::uint64_t alignment,
                                 const std::vector<std::tuple<std::string, Shape>>& tensors,
                                 std::vector<Strides> strides) {
  const auto descriptors = map_each(tensors, [](const auto& tensor) {
    return TensorDescriptor{parse_dtype(std::get<0>(tensor)), std::get<1>(tensor)};
  });
  const MemoryPlan plan = ChosenStrides{alignment, std::move(strides)}.plan(descriptors);
  return Record<"MemoryPlan">::of(plan.size, map_each(plan.layouts, to_record));
}

template <class Policy, class... More>
Strides strides_under(std::uint64_t alignment, std::string_view dtype, const Shape& shape,
                      More... more) {
  return Policy{alignment, more...}.strides({parse_dtype(dtype), shape});
}

struct Fence {
  nb::object object;

  void wait() const { object.attr("wait")(); }
  [[nodiscard]] bool reached() const { return bool{nb::bool_{object.attr("reached")()}}; }
};

void bind_policies(nb::module_& module) {
  module.def("plan_memory", &plan_memory);
  module.def("contiguous_strides", &strides_under<ContiguousMemoryLayoutPolicy>);
  module.def("pitched_strides",
             &strides_under<PitchedMemoryLayoutPolicy, std::optional<std::uint64_t>>, "alignment"_a,
             "dtype"_a, "shape"_a, "pitch_alignment"_a.none());

  nb::class_<FlushingPolicy>(module, "FlushingPolicy")
      .def(nb::init<std::uint64_t, std::uint64_t>())
      .def("is_due", &FlushingPolicy::is_due);

  using Queue = PendingDropQueue<nb::object, Fence>;
  const auto fences_from = [](nb::handle create) { return [create] { return Fence{create()}; }; };
  nb::class_<Queue>(module, "PendingDropQueue")
      .def(nb::init<FlushingPolicy>())
      .def("push", &Queue::push, "item"_a.none(), "size"_a)
      .def("should_flush", &Queue::should_flush)
      .def("flush", [=](Queue& queue, nb::handle create) { queue.flush(fences_from(create)); })
      .def("poll", &Queue::poll)
      .def("drain", [=](Queue& queue, nb::handle create) { queue.drain(fences_from(create)); })
      .def("staged_count", &Queue::staged_count)
      .def("staged_size", &Queue::staged_size)
      .def("pending_count", &Queue::pending_count);
}

}  // namespace

void bind_memory(nb::module_& module) {
  bind_tensors(module);
  bind_streams(module);
  bind_policies(module);
}

}  // namespace cubedock::python
