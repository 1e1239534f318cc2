// An array that loads has the data of its shape, and converts to each type or is refused.
#include "io/npy.hpp"

#include "fuzz/target.hpp"
#include "io/elements.hpp"

#include <cmath>

namespace cubedock::fuzz {

void check(std::string_view input) {
  const auto array = unless_refused(ErrorCode::InvalidArgument,
                                    [&] { return tool::read_npy(MemoryFile{input}.path()); });
  if (!array) return;
  std::uint64_t count = 1;
  for (const std::uint64_t extent : array->shape) count *= extent;
  expect(array->data.capacity() < input.size(), "it takes no more memory than the file holds");

  const std::vector<std::byte> exact = array->converted(DType::F64);
  for (const DType dtype : all_dtypes) {
    const auto elements =
        unless_refused(ErrorCode::InvalidArgument, [&] { return array->converted(dtype); });
    if (!elements) continue;
    expect(elements->size() == count * size_of(dtype), "it has the elements of its shape");
    for (std::size_t index = 0; index < count; ++index) {
      expect(std::fpclassify(1 + std::abs(tool::element_at(dtype, *elements, index))) ==
                 std::fpclassify(1 + std::abs(tool::element_at(DType::F64, exact, index))),
             "converting neither makes nor loses an infinity or a NaN");
    }
  }
}

}  // namespace cubedock::fuzz
