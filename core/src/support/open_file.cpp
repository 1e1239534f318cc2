#include "support/open_file.hpp"

#include "support/files.hpp"
#include "support/paths.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace cubedock::detail {

namespace fs = std::filesystem;

OpenFile::OpenFile(fs::path path, int flags)
    : path_(std::move(path)),
      descriptor_(
          static_cast<int>(TEMP_FAILURE_RETRY(open(path_.c_str(), flags | O_CLOEXEC, 0666)))) {
  if (descriptor_ < 0) fail_with_errno(path_);
}

OpenFile::OpenFile(int descriptor, fs::path path)
    : path_(std::move(path)), descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  if (descriptor_ < 0) fail_with_errno(path_);
}

OpenFile OpenFile::for_output(const fs::path& path) {
  // To open it by that name would start again at the beginning of the file behind it.
  if (const std::optional<int> descriptor = descriptor_behind(path)) return {*descriptor, path};
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

OpenFile::OpenFile(OpenFile&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      locking_process_(other.locking_process_) {}

OpenFile::~OpenFile() {
  if (descriptor_ < 0) return;
  // Forked children share the lock. They must neither end it nor make it last.
  if (locking_process_ == getpid()) flock(descriptor_, LOCK_UN);
  ::close(descriptor_);
}

std::uint64_t OpenFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno(path_);
  return static_cast<std::uint64_t>(status.st_size);
}

std::chrono::system_clock::time_point OpenFile::last_written() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno(path_);
  return std::chrono::system_clock::from_time_t(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds{status.st_mtim.tv_nsec};
}

void OpenFile::lock() { lock(LOCK_EX); }

void OpenFile::lock_shared() { lock(LOCK_SH); }

bool OpenFile::try_lock() { return lock(LOCK_EX | LOCK_NB); }

bool OpenFile::lock(int operation) {
  if (TEMP_FAILURE_RETRY(flock(descriptor_, operation)) != 0) {
    if (errno == EWOULDBLOCK) return false;
    fail_with_errno(path_);
  }
  locking_process_ = getpid();
  return true;
}

std::string OpenFile::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  const auto got =
      TEMP_FAILURE_RETRY(pread(descriptor_, bytes.data(), count, static_cast<off_t>(offset)));
  if (got < 0) fail_with_errno(path_);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

void OpenFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) fail_with_errno(path_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void OpenFile::back_up(std::size_t count) {
  if (lseek(descriptor_, -static_cast<off_t>(count), SEEK_END) < 0) fail_with_errno(path_);
}

void OpenFile::clear() {
  if (ftruncate(descriptor_, 0) != 0 || lseek(descriptor_, 0, SEEK_SET) < 0) fail_with_errno(path_);
}

void OpenFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno(path_);
}

}  // namespace cubedock::detail
