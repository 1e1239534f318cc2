// A matmul on the arrays of a library that offers DLPack's C exchange API, as PyTorch does. All of
// it is on that library's current stream, so nothing waits, and no Python runs. Arrays that need
// more than that are declined, and take the general way.
#include "dlpack.hpp"

#include <bit>

namespace cubedock::python {
namespace {

constexpr std::int32_t host_type = 1;

const ExchangeApi* api_of(nb::handle array) {
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(array.type(), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  // This API would drop the gradient silently, where `__dlpack__` refuses.
  if (nb::getattr(array, "requires_grad", nb::none()).is(Py_True)) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), name));
  return api->major == 1 ? api : nullptr;
}

void check(int status) {
  if (status != 0) throw nb::python_error{};
}

struct Borrowed {
  Borrowed(const ExchangeApi& api, nb::handle array) {
    check(api.from_array(array.ptr(), &managed));
    owner = nb::capsule{managed, &destroy<VersionedTensor>};
  }

  [[nodiscard]] Place place() const {
    return {managed->tensor.device.device_type, managed->tensor.device.device_id};
  }

  /// No tensor, unless one can describe the array and may write to it.
  [[nodiscard]] Tensor to_tensor(const Device& device) const {
    const nb::dlpack::dltensor& given = managed->tensor;
    const std::optional<DType> dtype = from_dlpack(given.dtype);
    if (!dtype || managed->flags != 0 || given.strides == nullptr) return {};
    TensorLayout layout{*dtype, Shape(given.shape, given.shape + given.ndim),
                        Strides(given.strides, given.strides + given.ndim)};
    std::uint64_t count = 1;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      if (layout.shape[axis] == 0 || layout.strides[axis] >> 60 != 0) return {};
      count += (layout.shape[axis] - 1) * layout.strides[axis];
    }
    void* first = static_cast<std::byte*>(given.data) + given.byte_offset;
    if (std::bit_cast<Address>(first) % size_of(*dtype) != 0) return {};
    return {wrap_owned(device, {first, count * size_of(*dtype)}, share(owner.ptr())),
            std::move(layout)};
  }

  VersionedTensor* managed = nullptr;
  nb::object owner;
};

/// Keeps a result from reuse until the work that its library queued on the stream is done.
struct Loan {
  nb::object stream_owner;
  Stream stream;
  Buffer buffer;

  static void end(void* pointer) noexcept {
    const std::unique_ptr<Loan> loan{static_cast<Loan*>(pointer)};
    try {
      run_native(loan->stream, {writes(loan->buffer)}, [](void*) {});
    } catch (const Error&) {
      // The device is lost or the process forked, and nothing more will run.
    }
  }
};

nb::object lend(const ExchangeApi& api, const Tensor& tensor, Place place, const Stream& stream,
                nb::handle stream_owner) {
  const nb::capsule loan{new Loan{nb::borrow(stream_owner), stream, tensor.buffer()}, &Loan::end};
  auto* managed = create_managed<VersionedTensor>(
      native_buffer(tensor).pointer, place, tensor.dtype(),
      Sizes(tensor.shape().begin(), tensor.shape().end()),
      Sizes(tensor.strides().begin(), tensor.strides().end()), loan);
  void* array = nullptr;
  check(api.to_array(managed, &array));
  return nb::steal(static_cast<PyObject*>(array));
}

std::optional<std::tuple<Place, Address>> find_gpu_stream(nb::handle array) {
  const ExchangeApi* api = api_of(array);
  if (api == nullptr) return std::nullopt;
  const Place place = Borrowed{*api, array}.place();
  const auto [type, number] = place;
  if (type == host_type) return std::nullopt;
  void* stream = nullptr;
  check(api->current_stream(type, number, &stream));
  return std::tuple{place, std::bit_cast<Address>(stream)};
}

/// `arrays` are A, B, D, C, the bias and the two scales, or None. Gives D, or None to decline.
nb::object exchange_matmul(const Stream& stream, nb::handle stream_owner, Place place,
                           const nb::tuple& arrays, MatmulOptions options) {
  const ExchangeApi* api = api_of(arrays[0]);
  const Device device = stream.device();
  Tensor a;
  Tensor b;
  Tensor d;
  const std::array tensors{
      &a, &b, &d, &options.c, &options.bias, &options.scale_a, &options.scale_b};
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const nb::handle array = arrays[index];
    if (array.is_none() && index >= 2) continue;
    if (api == nullptr || api_of(array) != api) return nb::none();
    const Borrowed borrowed{*api, array};
    if (borrowed.place() != place) return nb::none();
    *tensors[index] = index > 2 && array.is(arrays[2]) ? d : borrowed.to_tensor(device);
    if (!*tensors[index]) return nb::none();
  }
  {
    const ReleasedGil released;
    if (!d) d = allocate_product(stream, a, b, options, true);
    matmul_into(stream, d, a, b, options);
  }
  return arrays[2].is_none() ? lend(*api, d, place, stream, stream_owner) : nb::borrow(arrays[2]);
}

}  // namespace

void bind_exchange(nb::module_& module) {
  module.def("find_gpu_stream", &find_gpu_stream);
  module.def("exchange_matmul", &exchange_matmul);
}

}  // namespace cubedock::python
