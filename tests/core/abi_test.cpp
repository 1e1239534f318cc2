// Plugins that exist depend on every number here. Lines may be added, never changed.
#include <cubedock/cube.h>
#include <cubedock/plugin.h>
#include <cubedock/sdk/detail/abi.hpp>

#include <catch2/catch_test_macros.hpp>

#include <cstddef>
#include <vector>

namespace cubedock {
namespace {

using Offsets = std::vector<std::size_t>;

template <class Struct, class... Fields>
Offsets offsets(Fields Struct::*... fields) {
  const Struct value{};
  const auto* start = reinterpret_cast<const char*>(&value);
  return {static_cast<std::size_t>(reinterpret_cast<const char*>(&(value.*fields)) - start)...};
}

/// Whether the fields are the struct's first, in this order, at eight bytes each.
template <class... Fields>
bool are_words(Fields... fields) {
  Offsets expected;
  for (std::size_t word = 0; word < sizeof...(fields); ++word) expected.push_back(8 * word);
  return offsets(fields...) == expected;
}

TEST_CASE("the required part of the ABI keeps its offsets", "[abi]") {
  using Error = cubedock_error;
  CHECK(are_words(&Error::struct_size, &Error::set_message));
  using Host = cubedock_host;
  CHECK(offsets(&Host::struct_size, &Host::abi_major, &Host::abi_minor, &Host::context,
                &Host::log) == Offsets{0, 8, 12, 16, 24});
  using Info = cubedock_device_info;
  CHECK(offsets(&Info::struct_size, &Info::name, &Info::driver, &Info::kind, &Info::plane_size,
                &Info::memory_size, &Info::max_allocation_size, &Info::alignment, &Info::cache_size,
                &Info::multiprocessor_count, &Info::max_cube_count, &Info::max_units_per_cube,
                &Info::max_shared_memory_size) ==
        Offsets{0, 8, 16, 24, 28, 32, 40, 48, 56, 64, 72, 96, 104});
  using P = cubedock_plugin;
  CHECK(offsets(&P::struct_size, &P::abi_major, &P::abi_minor, &P::name, &P::version, &P::priority,
                &P::start, &P::stop, &P::device_info, &P::open_device, &P::close_device,
                &P::allocate, &P::deallocate, &P::create_stream, &P::destroy_stream, &P::copy,
                &P::create_fence, &P::destroy_fence, &P::query_fence, &P::wait_for_fence,
                &P::stream_wait, &P::extension) == Offsets{0,   8,   12,  16,  24,  32, 40,  48,
                                                           56,  64,  72,  80,  88,  96, 104, 112,
                                                           120, 128, 136, 144, 152, 160});
}

TEST_CASE("the structs without a size keep their whole layout", "[abi]") {
  CHECK(are_words(&cubedock_address::memory, &cubedock_address::offset));
  CHECK(are_words(&cubedock_parameter::name, &cubedock_parameter::value));
  using Matrix = cubedock_matrix;
  CHECK(are_words(&Matrix::batch_stride, &Matrix::row_stride, &Matrix::column_stride,
                  &Matrix::alignment));
  using Strided = cubedock_strided;
  CHECK(offsets(&Strided::address, &Strided::dtype, &Strided::strides) == Offsets{0, 16, 24});
  CHECK(Offsets{sizeof(cubedock_address), sizeof(cubedock_parameter), sizeof(Matrix),
                sizeof(Strided)} == Offsets{16, 16, 32, 88});
}

TEST_CASE("the extensions keep their offsets", "[abi]") {
  using V = cubedock_virtual_memory_extension;
  CHECK(are_words(&V::struct_size, &V::granule_size, &V::max_range_size, &V::reserve, &V::commit,
                  &V::decommit));
  using T = cubedock_transform;
  CHECK(offsets(&T::struct_size, &T::rank, &T::shape, &T::destination, &T::source, &T::fill_bits) ==
        Offsets{0, 8, 16, 80, 168, 256});
  using X = cubedock_transform_extension;
  CHECK(are_words(&X::struct_size, &X::transform));
  using C = cubedock_timing_extension;
  CHECK(
      are_words(&C::struct_size, &C::create_timestamp, &C::destroy_timestamp, &C::seconds_between));
  using G = cubedock_graphs_extension;
  CHECK(are_words(&G::struct_size, &G::create_recorder, &G::finish_recording, &G::replay,
                  &G::destroy_graph));

  using P = cubedock_matmul_problem;
  CHECK(offsets(&P::struct_size, &P::input_dtype, &P::output_dtype, &P::precision, &P::activation,
                &P::batch, &P::m, &P::n, &P::k, &P::a, &P::b, &P::c, &P::d, &P::bias, &P::scale_a,
                &P::scale_b) ==
        Offsets{0, 8, 12, 16, 20, 24, 32, 40, 48, 56, 88, 120, 152, 184, 216, 248});
  using A = cubedock_matmul_arguments;
  CHECK(offsets(&A::struct_size, &A::alpha, &A::beta, &A::a, &A::b, &A::c, &A::d, &A::bias,
                &A::scale_a, &A::scale_b,
                &A::scratch) == Offsets{0, 8, 16, 24, 40, 56, 72, 88, 104, 120, 136});
  using K = cubedock_matmul_kernel;
  CHECK(are_words(&K::struct_size, &K::name, &K::description, &K::input_dtypes, &K::params,
                  &K::param_count));
  using R = cubedock_matmul_variant;
  CHECK(are_words(&R::struct_size, &R::kernel, &R::params, &R::param_count, &R::estimated_seconds,
                  &R::scratch_size));
  using M = cubedock_matmul_extension;
  CHECK(are_words(&M::struct_size, &M::kernel, &M::variants, &M::create_plan, &M::destroy_plan,
                  &M::run));
}

TEST_CASE("what version 1.1 added keeps its offsets", "[abi]") {
  CHECK(offsets(&cubedock_device_info::max_cube_size) == Offsets{112});
  CHECK(offsets(&cubedock_virtual_memory_extension::host_pointer) == Offsets{48});

  using F = cubedock_code_format;
  CHECK(are_words(&F::struct_size, &F::name, &F::is_source));
  using C = cubedock_code;
  CHECK(are_words(&C::struct_size, &C::format, &C::name, &C::content, &C::size, &C::definitions,
                  &C::definition_count, &C::headers, &C::header_count));
  CHECK(are_words(&cubedock_callable::context, &cubedock_callable::run));
  using A = cubedock_argument;
  CHECK(are_words(&A::kind, &A::size, &A::value, &A::address));
  CHECK(Offsets{sizeof(cubedock_callable), sizeof(A)} == Offsets{16, 40});
  CHECK(Offsets{CUBEDOCK_ARGUMENT_SCALAR, CUBEDOCK_ARGUMENT_READ, CUBEDOCK_ARGUMENT_WRITE} ==
        Offsets{0, 1, 2});
  using L = cubedock_launch;
  CHECK(offsets(&L::struct_size, &L::cube_count, &L::cube_size, &L::shared_memory_size,
                &L::arguments, &L::argument_count) == Offsets{0, 8, 20, 32, 40, 48});
  using Q = cubedock_cube;
  CHECK(offsets(&Q::struct_size, &Q::index, &Q::position, &Q::count, &Q::size, &Q::argument_count,
                &Q::shared_memory, &Q::arguments) == Offsets{0, 8, 16, 28, 40, 52, 56, 64});
  using M = cubedock_modules_extension;
  CHECK(are_words(&M::struct_size, &M::format, &M::compile, &M::load, &M::unload, &M::create_kernel,
                  &M::destroy_kernel, &M::launch, &M::find_compiler));

  using D = cubedock_native_device;
  CHECK(are_words(&D::struct_size, &D::api, &D::ordinal, &D::device, &D::physical_device,
                  &D::instance, &D::queue_family));
  using N = cubedock_native_handles_extension;
  CHECK(are_words(&N::struct_size, &N::device, &N::memory_address, &N::memory_object, &N::stream,
                  &N::wrap_memory, &N::wrap_stream));
}

/// Whether both the constants and the enumerators count up from `first`.
template <class Enum>
bool count_from(int first, std::initializer_list<int> constants,
                std::initializer_list<Enum> names) {
  const Enum* name = names.begin();
  return constants.size() == names.size() && std::ranges::all_of(constants, [&](int constant) {
           return constant == first++ && static_cast<int>(*name++) == constant;
         });
}

TEST_CASE("the C constants and the C++ enumerators keep their values", "[abi]") {
  CHECK(CUBEDOCK_OK == 0);
  CHECK(Offsets{CUBEDOCK_MEMORY_DEVICE, CUBEDOCK_MEMORY_HOST} == Offsets{0, 1});
  CHECK(count_from(1,
                   {CUBEDOCK_INVALID_ARGUMENT, CUBEDOCK_UNSUPPORTED, CUBEDOCK_OUT_OF_MEMORY,
                    CUBEDOCK_UNAVAILABLE, CUBEDOCK_DEVICE_LOST, CUBEDOCK_INTERNAL},
                   {ErrorCode::InvalidArgument, ErrorCode::Unsupported, ErrorCode::OutOfMemory,
                    ErrorCode::Unavailable, ErrorCode::DeviceLost, ErrorCode::Internal}));
  CHECK(count_from(
      0, {CUBEDOCK_LOG_DEBUG, CUBEDOCK_LOG_INFO, CUBEDOCK_LOG_WARNING, CUBEDOCK_LOG_ERROR},
      {LogLevel::Debug, LogLevel::Info, LogLevel::Warning, LogLevel::Error}));
  CHECK(count_from(
      0,
      {CUBEDOCK_F32, CUBEDOCK_F16, CUBEDOCK_BF16, CUBEDOCK_F64, CUBEDOCK_E4M3, CUBEDOCK_I8,
       CUBEDOCK_I32, CUBEDOCK_BOOL, CUBEDOCK_U8, CUBEDOCK_U32, CUBEDOCK_I64},
      {DType::F32, DType::F16, DType::BF16, DType::F64, DType::E4M3, DType::I8, DType::I32,
       DType::Bool, DType::U8, DType::U32, DType::I64}));
  CHECK(count_from(
      0,
      {CUBEDOCK_DEVICE_DISCRETE, CUBEDOCK_DEVICE_INTEGRATED, CUBEDOCK_DEVICE_CPU,
       CUBEDOCK_DEVICE_SOFTWARE},
      {DeviceKind::Discrete, DeviceKind::Integrated, DeviceKind::Cpu, DeviceKind::Software}));
  CHECK(count_from(0,
                   {CUBEDOCK_ACTIVATION_NONE, CUBEDOCK_ACTIVATION_RELU, CUBEDOCK_ACTIVATION_GELU,
                    CUBEDOCK_ACTIVATION_GELU_TANH, CUBEDOCK_ACTIVATION_SILU},
                   {Activation::None, Activation::Relu, Activation::Gelu, Activation::GeluTanh,
                    Activation::Silu}));
  CHECK(count_from(0, {CUBEDOCK_PRECISION_FULL, CUBEDOCK_PRECISION_TF32, CUBEDOCK_PRECISION_SPLIT},
                   {Precision::Full, Precision::Tf32, Precision::Split}));
}

TEST_CASE("a shorter struct reads as zeros at its end, and a longer one is cut", "[abi]") {
  struct {
    cubedock_matmul_variant known{sizeof(*this), "tiled", nullptr, 0, 1.5, 7};
    std::uint64_t newer = 9;
  } longer;
  CHECK(sdk::detail::current(&longer.known).scratch_size == 7);
  CHECK(sdk::detail::current(&longer.known).struct_size == sizeof longer.known);

  longer.known.struct_size = offsetof(cubedock_matmul_variant, scratch_size);
  CHECK(sdk::detail::current(&longer.known).estimated_seconds == 1.5);
  CHECK(sdk::detail::current(&longer.known).scratch_size == 0);
}

}  // namespace
}  // namespace cubedock
