#include "io/npy.hpp"

#include "io/elements.hpp"
#include "io/output_file.hpp"
#include "io/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>

namespace cubedock::tool {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint32_t max_header_size = 1 << 16;

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  std::size_t size;
  ElementLoader load;
};

template <class T>
constexpr ElementType element_type(std::string_view name, std::optional<DType> dtype = {}) {
  return {name, dtype, sizeof(T), load_element<T>};
}

constexpr std::array element_types{element_type<Float16>("f2", DType::F16),
                                   element_type<float>("f4", DType::F32),
                                   element_type<double>("f8", DType::F64),
                                   element_type<std::int8_t>("i1", DType::I8),
                                   element_type<std::int16_t>("i2"),
                                   element_type<std::int32_t>("i4", DType::I32),
                                   element_type<std::int64_t>("i8", DType::I64),
                                   element_type<std::uint8_t>("u1", DType::U8),
                                   element_type<std::uint16_t>("u2"),
                                   element_type<std::uint32_t>("u4", DType::U32),
                                   element_type<std::uint64_t>("u8"),
                                   element_type<std::uint8_t>("b1", DType::Bool)};

const ElementType& find_type(std::string_view name) {
  const auto found = std::ranges::find(element_types, name, &ElementType::name);
  if (found == element_types.end()) {
    refuse(
        "its elements have the type {}; only floats of up to 64 bits, integers and bools can be "
        "read",
        excerpt(name));
  }
  return *found;
}

/// The header is a Python dictionary. This gives it from the start of a key's value.
std::string_view value_of(std::string_view header, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::size_t start = header.find(fmt::format("{0}{1}{0}", quote, key));
    if (start == std::string_view::npos) continue;
    const std::string_view rest = trimmed(header.substr(start + key.size() + 2));
    if (rest.size() > 1 && rest.front() == ':') return trimmed(rest.substr(1));
  }
  refuse("its header has no '{}'", key);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse("its header has a malformed shape");
  Shape shape;
  for (text = trimmed(text.substr(1)); !text.starts_with(')'); text = trimmed(text)) {
    if (shape.size() == max_rank) refuse("it has over {} axes", max_rank);
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, shape.emplace_back());
    text = trimmed({stop, end});
    if (error != std::errc{} || !(text.starts_with(',') || text.starts_with(')'))) {
      refuse("its header has a malformed shape");
    }
    take(text, ",");
  }
  return shape;
}

bool fits(long double value, DType dtype) {
  const long double rounded =
      visit_dtype(dtype, [&]<class T>(T) -> long double { return element_cast<T>(value); });
  if (!is_float(dtype) || std::isinf(value)) return rounded == value;
  // No format rounds by more than a sixteenth, so a float that moves further has overflowed.
  return std::isnan(value) || std::abs(rounded - value) <= std::abs(value) / 16 + 1;
}

std::string read_bytes(std::istream& stream, std::size_t size) {
  std::string bytes(size, '\0');
  if (!stream.read(bytes.data(), std::ssize(bytes))) refuse("it is truncated inside its header");
  return bytes;
}

std::string read_header(std::istream& stream) {
  std::string start(magic.size(), '\0');
  stream.read(start.data(), std::ssize(start));
  if (start.starts_with("PK")) refuse("it is an .npz archive; save one array with numpy.save");
  if (start != magic) refuse("it is not a .npy file");
  const unsigned version = static_cast<unsigned char>(read_bytes(stream, 2).front());
  if (version < 1 || version > 3) refuse("it has .npy version {}, not 1, 2 or 3", version);
  const std::string length = read_bytes(stream, version == 1 ? 2 : 4);
  std::uint32_t size = 0;
  std::memcpy(&size, length.data(), length.size());
  if (size > max_header_size) refuse("its header is over {}", format_size(max_header_size));
  return read_bytes(stream, size);
}

NpyArray read_array(const std::filesystem::path& file) {
  // Only a file's size can show that its header is true. Opening a pipe could also wait for ever.
  std::error_code error;
  if (!is_regular_file(file, error))
    refuse("{}", error ? error.message() : "it is not a regular file");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) refuse("{}", std::strerror(errno));
  const std::string header = read_header(stream);

  std::string_view type = value_of(header, "descr");
  if (type.empty() || type.starts_with('[')) refuse("it holds records, not plain numbers");
  type = type.substr(1, type.find(type.front(), 1) - 1);
  const bool big_endian = type.starts_with('>');
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  const std::string_view order = value_of(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    refuse("its header has a malformed fortran_order");
  }
  NpyArray array{.file = file.string(),
                 .type = std::string{type},
                 .shape = parse_shape(value_of(header, "shape")),
                 .fortran_order = order.starts_with("True")};

  // In floating point the product cannot wrap, and it is exact for any size that a file has.
  const std::size_t element_size = find_type(type).size;
  double claimed = element_size;
  for (const std::uint64_t extent : array.shape) claimed *= extent;
  const std::uint64_t held = std::filesystem::file_size(file) - stream.tellg();
  if (claimed > held) {
    refuse("it is truncated: the shape ({}) needs {:.0f} bytes, and it holds {}",
           fmt::join(array.shape, ", "), claimed, held);
  }
  array.data.resize(static_cast<std::size_t>(claimed));
  if (!stream.read(reinterpret_cast<char*>(array.data.data()), std::ssize(array.data))) {
    refuse("it is truncated");
  }
  for (std::size_t at = 0; big_endian && at < array.data.size(); at += element_size) {
    std::ranges::reverse(std::span{array.data}.subspan(at, element_size));
  }
  return array;
}

}  // namespace

std::optional<DType> NpyArray::dtype() const { return find_type(type).dtype; }

ElementLoader NpyArray::loader() const { return find_type(type).load; }

std::size_t NpyArray::element_size() const { return find_type(type).size; }

std::vector<std::byte> NpyArray::converted(DType target) const {
  const ElementType& source = find_type(type);
  return make_elements(target, data.size() / source.size, [&](std::size_t index) {
    const long double exact = source.load(data.data() + index * source.size);
    if (!fits(exact, target)) {
      refuse("{}: it holds {}, which does not fit in {}", file, static_cast<double>(exact),
             to_string(target));
    }
    return exact;
  });
}

NpyArray read_npy(const std::filesystem::path& file) {
  try {
    return read_array(file);
  } catch (const Error& error) {
    refuse("cannot read {}: {}", file.string(), error.what());
  }
}

void write_npy(const std::filesystem::path& file, DType dtype, const Shape& shape,
               std::span<const std::byte> data) {
  const auto type = std::ranges::find(element_types, dtype, &ElementType::dtype);
  if (type == element_types.end()) {
    const auto widen = [&](std::size_t index) { return element_at(dtype, data, index); };
    write_npy(file, DType::F32, shape,
              make_elements(DType::F32, data.size() / size_of(dtype), widen));
    return;
  }
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type->size == 1 ? '|' : '<', type->name, fmt::join(shape, ", "),
                                   shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64, after the magic, the version, the length and a newline.
  header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ') += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size()),
                                               static_cast<char>(header.size() >> 8)};
  write_file(file, {magic,
                    {version_and_length.data(), version_and_length.size()},
                    header,
                    {reinterpret_cast<const char*>(data.data()), data.size()}});
}

}  // namespace cubedock::tool
