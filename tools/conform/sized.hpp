#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace cubedock::conform {

/// Whose structs the plugin is given: today's host's, an older one's or a newer one's.
enum class Sizing : std::uint8_t { Exact, Shorter, Longer };

/// A struct to pass by address. A shorter one leaves out the fields at its end that are zero.
/// Garbage follows it, which a longer one counts as its own.
template <class Struct>
class Sized {
 public:
  Sized(const Struct& value, Sizing sizing) {
    std::memcpy(words_.data(), &value, sizeof value);
    std::size_t count = sizeof value / 8;
    while (sizing == Sizing::Shorter && count > 1 && words_[count - 1] == 0) --count;
    for (std::size_t i = count; i < words_.size(); ++i) words_[i] = 0xa5a5a5a5a5a5a5a5;
    words_[0] = 8 * (sizing == Sizing::Longer ? words_.size() : count);
  }

  operator const Struct*() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<const Struct*>(words_.data());
  }

 private:
  std::array<std::uint64_t, sizeof(Struct) / 8 + 8> words_{};
};

}  // namespace cubedock::conform
