#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// A file descriptor with no buffer, so a forked child repeats none of its parent's output. Every
/// failure is a `std::system_error`.
class OpenFile {
 public:
  /// With the flags of `open`.
  OpenFile(std::filesystem::path path, int flags);
  /// Creates or empties a file. A path such as `/dev/stdout` goes on where that stream has got to.
  [[nodiscard]] static OpenFile for_output(const std::filesystem::path& path);

  OpenFile(OpenFile&& other) noexcept;
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] std::chrono::system_clock::time_point last_written() const;

  /// A lock keeps out those who open the file again, in any process, until this one is closed.
  void lock();
  void lock_shared();
  /// False where another has the lock.
  [[nodiscard]] bool try_lock();

  /// Fewer bytes where the file ends.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;
  void write(std::string_view bytes);
  /// Has the next write replace the last `count` bytes.
  void back_up(std::size_t count);
  void clear();
  /// For a file without a lock. Some file systems report a failed write only now.
  void close();

 private:
  OpenFile(int descriptor, std::filesystem::path path);
  bool lock(int operation);

  std::filesystem::path path_;
  int descriptor_;
  int locking_process_ = 0;
};

}  // namespace cubedock::detail
