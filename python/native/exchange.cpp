// Other libraries' arrays for the length of one call, and its result as theirs. All of that is on
// the library's current stream, so nothing waits. An array that needs more is declined.
#include "dlpack.hpp"

#include <bit>

namespace cubedock::python {
namespace {

/// No tensor, unless one can describe the array as it is. The tensor keeps `owner`.
std::optional<Tensor> wrap(const Device& device, const nb::dlpack::dltensor& given,
                           nb::handle owner) {
  const std::optional<DType> dtype = from_dlpack(given.dtype);
  if (!dtype || given.data == nullptr) return std::nullopt;
  TensorLayout layout{*dtype, Shape(given.shape, given.shape + given.ndim)};
  if (given.strides != nullptr) layout.strides.assign(given.strides, given.strides + given.ndim);
  std::uint64_t count = 1;
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    const std::uint64_t stride = given.strides != nullptr ? layout.strides[axis] : count;
    if (layout.shape[axis] == 0 || stride >> 60 != 0) return std::nullopt;  // Or is negative.
    count += (layout.shape[axis] - 1) * stride;
  }
  void* first = static_cast<std::byte*>(given.data) + given.byte_offset;
  if (std::bit_cast<Address>(first) % size_of(*dtype) != 0) return std::nullopt;

  Owner kept = share(owner.ptr());
  const ReleasedGil released;
  return Tensor{wrap_owned(device, {first, count * size_of(*dtype)}, std::move(kept)),
                std::move(layout)};
}

/// An unused capsule owns its array, so it is kept as it is.
std::optional<Tensor> borrow_capsule(const Device& device, nb::handle capsule) {
  const auto* managed = unused_tensor<LegacyTensor>(capsule.ptr());
  return managed != nullptr ? wrap(device, managed->tensor, capsule) : std::nullopt;
}

/// Keeps a result from reuse until the work that its library queued on the stream is done.
struct Loan {
  nb::object stream_owner;
  std::optional<Stream> stream;  ///< None for the host.
  Buffer buffer;

  static void end(void* pointer) noexcept {
    const std::unique_ptr<Loan> loan{static_cast<Loan*>(pointer)};
    try {
      if (loan->stream) run_native(*loan->stream, {writes(loan->buffer)}, [](void*) {});
    } catch (const Error&) {
      // The device is lost or the process forked, and nothing more will run.
    }
  }
};

template <class Managed>
Managed* lend(const Tensor& tensor, Place place, const Stream& stream, nb::handle stream_owner) {
  const bool is_on_host = std::get<0>(place) == nb::device::cpu::value;
  const nb::capsule loan{
      new Loan{nb::borrow(stream_owner), is_on_host ? std::nullopt : std::optional{stream},
               tensor.buffer()},
      &Loan::end};
  return create_managed<Managed>(native_buffer(tensor).pointer, place, tensor.dtype(),
                                 Sizes(tensor.shape().begin(), tensor.shape().end()),
                                 Sizes(tensor.strides().begin(), tensor.strides().end()), loan);
}

nb::object lend_capsule(const Tensor& tensor, Place place, const Stream& stream,
                        nb::handle stream_owner) {
  return seal(lend<LegacyTensor>(tensor, place, stream, stream_owner));
}

/// DLPack's C exchange API, which runs no Python. PyTorch has it.
class Exchange {
 public:
  explicit Exchange(const ExchangeApi& api) : api_(&api) {}

  static std::optional<Exchange> of(nb::handle array_type) {
    const ExchangeApi* api = exchange_api_of(array_type);
    return api != nullptr ? std::optional{Exchange{*api}} : std::nullopt;
  }

  [[nodiscard]] Address current_stream(Place place) const {
    void* stream = nullptr;
    check(api_->current_stream(std::get<0>(place), std::get<1>(place), &stream));
    return std::bit_cast<Address>(stream);
  }

  [[nodiscard]] std::optional<Tensor> borrow(const Device& device, nb::handle array) const {
    VersionedTensor* managed = nullptr;
    check(api_->from_array(array.ptr(), &managed));
    const nb::capsule owner{managed, &destroy<VersionedTensor>};
    return managed->flags == 0 ? wrap(device, managed->tensor, owner) : std::nullopt;
  }

  [[nodiscard]] nb::object adopt(const Tensor& tensor, Place place, const Stream& stream,
                                 nb::handle stream_owner) const {
    void* array = nullptr;
    check(api_->to_array(lend<VersionedTensor>(tensor, place, stream, stream_owner), &array));
    return nb::steal(static_cast<PyObject*>(array));
  }

 private:
  static void check(int status) {
    if (status != 0) throw nb::python_error{};
  }

  const ExchangeApi* api_;
};

}  // namespace

void bind_exchange(nb::module_& module) {
  module.def("borrow_capsule", &borrow_capsule);
  module.def("lend_capsule", &lend_capsule);
  nb::class_<Exchange>(module, "Exchange")
      .def_static("of", &Exchange::of)
      .def("current_stream", &Exchange::current_stream)
      .def("borrow", &Exchange::borrow)
      .def("adopt", &Exchange::adopt);
}

}  // namespace cubedock::python
