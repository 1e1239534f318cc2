#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace cubedock::conform {

/// What a worker is doing. It lies in memory that the parent shares, and so outlasts a crash.
struct Trail {
  /// One thread at a time may set it.
  class Text {
   public:
    void set(std::string_view text) { letters_[text.copy(letters_.data(), capacity)] = '\0'; }
    [[nodiscard]] std::string get() const { return letters_.data(); }

   private:
    static constexpr std::size_t capacity = 4095;
    std::array<char, capacity + 1> letters_{};
  };

  void enter(const char* name) {
    slot.store(name, std::memory_order_relaxed);
    call_count.fetch_add(1, std::memory_order_relaxed);
  }

  /// A literal, which a forked process and its parent hold at the same address.
  std::atomic<const char*> slot{"cubedock_plugin_entry"};
  std::atomic<std::uint64_t> call_count{0};
  Text step;                       ///< Where the case has got to, for the message of a failure.
  Text device, device_name, file;  ///< Set once the device is open.
};

}  // namespace cubedock::conform
