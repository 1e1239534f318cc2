#include "differential/launch.hpp"

#include "differential/arithmetic.hpp"

#include <cubedock/cubedock.hpp>

#include <fmt/format.h>

#include <cstring>

namespace cubedock::test::differential {

Launch::Launch(const Stream& stream, const Program& program)
    : stream_(stream),
      program_(program),
      kernel_(definition_of(program)),
      options_{{program.cube_count[0], program.cube_count[1], program.cube_count[2]},
               program.cube_size},
      buffers_(program.buffers.size()) {
  for (const auto& [space, dtype, shape, strides, offset, buffer] : program.memories) {
    if (space != Space::Global) continue;
    const std::size_t size = size_of(dtype);
    if (buffers_[buffer].size() == 0) {
      const std::vector<Word>& words = program.buffers[buffer].words;
      std::vector<std::byte> bytes(words.size() * size);
      for (std::size_t i = 0; i < words.size(); ++i) {
        const std::uint64_t bits = encode(dtype, words[i]);
        std::memcpy(&bytes[i * size], &bits, size);
      }
      buffers_[buffer] = stream.allocate(bytes.size());
      stream.upload_into(buffers_[buffer], bytes);
    }
    tensors_.emplace_back(buffers_[buffer], TensorLayout{dtype, shape, strides, offset * size});
  }
}

std::vector<lang::Argument> Launch::arguments() const {
  std::vector<lang::Argument> all{tensors_.begin(), tensors_.end()};
  for (const auto [dtype, word, is_typed] : program_.scalars) {
    all.emplace_back(number_of(dtype, word), is_typed ? std::optional{dtype} : std::nullopt);
  }
  return all;
}

Code Launch::code() const { return kernel_.code(stream_.device(), options_, arguments()); }

std::string Launch::differences_from(const std::vector<Storage>& expected) const {
  kernel_.launch(stream_, options_, arguments());
  std::string found;
  for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
    if (buffers_[buffer].size() == 0) continue;
    const auto& [dtype, words] = expected[buffer];
    const std::size_t size = size_of(dtype);
    std::vector<std::byte> bytes(words.size() * size);
    stream_.download_into(bytes, buffers_[buffer]);
    for (std::size_t i = 0, shown = 0; i < words.size() && shown < 3; ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &bytes[i * size], size);
      const Word word = decode(dtype, bits);
      if (is_same(dtype, word, words[i]) && (dtype != DType::Bool || bits <= 1)) continue;
      found += fmt::format("element {} of buffer {} is {} (bits {:#x}), and should be {}\n", i,
                           buffer, to_text(dtype, word), bits, to_text(dtype, words[i]));
      ++shown;
    }
  }
  return found;
}

}  // namespace cubedock::test::differential
