// Calls on another library's arrays that take its stream and its allocator, as its own kernels do.
#include "dlpack.hpp"

#include <bit>
#include <map>

namespace cubedock::python {
namespace {

/// A library's allocator gives the same addresses again and again, and each new one costs several
/// questions to the driver. A tensor here keeps no memory, and describes whatever lies there.
class KnownTensors {
 public:
  explicit KnownTensors(Device device) : device_(std::move(device)) {}

  /// Null unless a tensor can describe the array as it is.
  nb::object find(const nb::dlpack::dltensor& array) {
    const std::optional<DType> dtype = from_dlpack(array.dtype);
    const auto rank = static_cast<std::size_t>(array.ndim);
    if (!dtype || rank > max_rank) return {};
    std::array<std::uint64_t, max_rank> shape{}, strides{};
    std::uint64_t count = 1;
    void* first = static_cast<std::byte*>(array.data) + array.byte_offset;
    auto hash = std::bit_cast<std::uint64_t>(first);
    for (std::size_t axis = rank; axis-- > 0; count *= shape[axis]) {
      shape[axis] = array.shape[axis];
      strides[axis] = array.strides != nullptr ? array.strides[axis] : count;
      if (strides[axis] >> 60 != 0) return {};  // Or is negative.
      hash = hash * golden_ratio + (shape[axis] ^ strides[axis] << 24U);
    }
    const bool is_aligned = std::bit_cast<Address>(first) % size_of(*dtype) == 0;
    if (count != 0 && (array.data == nullptr || !is_aligned)) return {};

    auto& [address, tensor] = entries_[hash * golden_ratio >> (64 - entry_bits)];
    if (tensor && address == first) {
      const TensorLayout& known = nb::inst_ptr<Tensor>(tensor)->layout();
      if (known.dtype == *dtype && std::ranges::equal(known.shape, std::span{shape}.first(rank)) &&
          std::ranges::equal(known.strides, std::span{strides}.first(rank))) {
        return tensor;
      }
    }
    const auto listed = [&](const auto& all) { return Shape(all.begin(), all.begin() + rank); };
    nb::object made =
        nb::cast(guest_tensor(device_, first, {*dtype, listed(shape), listed(strides)}));
    address = first;
    tensor = made;
    return made;
  }

 private:
  static constexpr unsigned entry_bits = 12;
  static constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

  Device device_;
  std::vector<std::pair<void*, nb::object>> entries_{std::size_t{1} << entry_bits};
};

/// The arrays that the library has made for one call: its results and its scratch memory.
struct Visit {
  Visit() : outer(std::exchange(innermost, this)) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { innermost = outer; }

  static inline thread_local Visit* innermost = nullptr;
  Visit* outer;
  std::vector<std::pair<Tensor, nb::object>> made;
};

/// The way into one library on one device.
class Guest {
 public:
  /// `create(shape, strides, dtypes[word])` makes a dense array. Where arrays of that kind lack
  /// DLPack's C API, `describe(array)` gives a capsule, and `find_stream()` the current stream.
  Guest(const Device& device, Place place, nb::object kind, nb::object create,
        const nb::dict& dtypes, nb::object describe, nb::object find_stream)
      : device_(device),
        place_(place),
        tensors_(device),
        api_(exchange_api_of(kind)),
        kind_(std::move(kind)),
        create_(std::move(create)),
        describe_(std::move(describe)),
        find_stream_(std::move(find_stream)) {
    for (const auto& [word, dtype] : dtypes) {
      dtypes_[parse_dtype(nb::cast<std::string_view>(word))] = nb::borrow(dtype);
    }
  }
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;

  /// `native(stream, *operands, *settings)`, with tensors for the arrays, also in lists, and arrays
  /// for the new tensors that it gives. NotImplemented where some operand has no such tensor.
  nb::object call(nb::handle native, const nb::tuple& operands, const nb::tuple& settings) {
    const auto arguments =
        nb::steal(PyTuple_New(static_cast<Py_ssize_t>(1 + operands.size() + settings.size())));
    Py_ssize_t next = 1;
    for (const nb::handle operand : operands) {
      nb::object taken = take(operand);
      if (!taken) return nb::borrow(Py_NotImplemented);
      PyTuple_SetItem(arguments.ptr(), next++, taken.release().ptr());
    }
    for (const nb::handle setting : settings) {
      PyTuple_SetItem(arguments.ptr(), next++, setting.inc_ref().ptr());
    }
    const nb::handle stream = current_stream();
    PyTuple_SetItem(arguments.ptr(), 0, stream.inc_ref().ptr());

    const Visit visit;
    const nb::object given = nb::steal(PyObject_CallObject(native.ptr(), arguments.ptr()));
    if (is_on_host()) {
      const nb::error_scope in_flight;
      const ReleasedGil released;
      const InterruptScope deaf{nullptr};  // Nothing else keeps the arrays.
      nb::inst_ptr<Stream>(stream)->synchronize();
    }
    if (!given) throw nb::python_error{};
    return give(given, visit);
  }

 private:
  [[nodiscard]] bool is_on_host() const { return std::get<0>(place_) == nb::device::cpu::value; }

  nb::object take(nb::handle operand) {
    PyObject* object = operand.ptr();
    if (operand.is_none() || PyBool_Check(object) || PyFloat_CheckExact(object))
      return nb::borrow(operand);
    if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(kind_.ptr())))
      return tensor_of(operand);
    if (std::int64_t whole = 0; PyLong_CheckExact(object) && nb::try_cast(operand, whole))
      return nb::borrow(operand);
    if (!PyTuple_CheckExact(object)) return {};
    nb::list all;
    for (const nb::handle item : operand) {
      const nb::object taken = take(item);
      if (!taken) return {};
      all.append(taken);
    }
    return all;
  }

  nb::object tensor_of(nb::handle array) {
    nb::dlpack::dltensor view{};
    nb::object capsule;
    if (api_ != nullptr && api_->view_array != nullptr) {
      if (api_->view_array(array.ptr(), &view) != 0) return PyErr_Clear(), nb::object{};
    } else {
      capsule = nb::steal(PyObject_CallFunctionObjArgs(describe_.ptr(), array.ptr(), nullptr));
      const auto* managed = capsule ? unused_tensor<LegacyTensor>(capsule.ptr()) : nullptr;
      if (managed == nullptr) return PyErr_Clear(), nb::object{};
      view = managed->tensor;
    }
    const bool is_here = view.device.device_type == std::get<0>(place_) &&
                         (is_on_host() || view.device.device_id == std::get<1>(place_));
    return is_here ? tensors_.find(view) : nb::object{};
  }

  nb::handle current_stream() {
    void* native = nullptr;
    if (api_ == nullptr) {
      native = std::bit_cast<void*>(nb::cast<Address>(find_stream_()));
    } else if (api_->current_stream(std::get<0>(place_), std::get<1>(place_), &native) != 0) {
      throw nb::python_error{};
    }
    nb::object& stream = streams_[native];
    const auto allocator = [this](DType dtype, const Shape& shape) {
      const nb::gil_scoped_acquire gil;
      nb::object array = create(dtype, shape);
      const nb::object tensor = tensor_of(array);
      if (!tensor)
        throw Error{ErrorCode::Unsupported, "a new array is not on its operands' device"};
      return Visit::innermost->made.emplace_back(*nb::inst_ptr<Tensor>(tensor), std::move(array))
          .first;
    };
    if (!stream) stream = nb::cast(guest_stream(device_, native, allocator));
    return stream;
  }

  [[nodiscard]] nb::object create(DType dtype, const Shape& shape) const {
    const auto theirs = dtypes_.find(dtype);
    if (theirs == dtypes_.end()) {
      throw Error{ErrorCode::Unsupported,
                  "the operands' library has no arrays of " + std::string{to_string(dtype)}};
    }
    const auto rank = std::ssize(shape);
    const auto extents = nb::steal(PyTuple_New(rank)), strides = nb::steal(PyTuple_New(rank));
    std::uint64_t stride = 1;
    for (auto axis = rank; axis-- > 0; stride *= std::max<std::uint64_t>(shape[axis], 1)) {
      PyTuple_SetItem(extents.ptr(), axis, PyLong_FromUnsignedLongLong(shape[axis]));
      PyTuple_SetItem(strides.ptr(), axis, PyLong_FromUnsignedLongLong(stride));
    }
    return create_(extents, strides, theirs->second);
  }

  [[nodiscard]] nb::object give(nb::handle given, const Visit& visit) const {
    if (PyTuple_CheckExact(given.ptr()) || PyList_CheckExact(given.ptr())) {
      nb::list all;
      for (const nb::handle item : given) all.append(give(item, visit));
      return nb::tuple{all};
    }
    if (!nb::isinstance<Tensor>(given)) return nb::borrow(given);
    const Tensor& result = *nb::inst_ptr<Tensor>(given);
    if (result.buffer().size() == 0) return create(result.dtype(), result.shape());
    for (const auto& [tensor, array] : visit.made) {
      if (tensor.buffer() != result.buffer()) continue;
      return tensor.shape() == result.shape() ? array
                                              : array.attr("reshape")(tuple_of(result.shape()));
    }
    return nb::none();  // It was an operand.
  }

  Device device_;
  Place place_;
  KnownTensors tensors_;
  const ExchangeApi* api_;
  nb::object kind_, create_, describe_, find_stream_;
  std::map<DType, nb::object> dtypes_;
  std::map<void*, nb::object> streams_;
};

}  // namespace

void bind_guest(nb::module_& module) {
  nb::class_<Guest>(module, "Guest")
      .def(nb::init<const Device&, Place, nb::object, nb::object, const nb::dict&, nb::object,
                    nb::object>())
      .def("call", &Guest::call);
}

}  // namespace cubedock::python
