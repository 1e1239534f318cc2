#include "support/run_record.hpp"

#include "support/fail.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t buffer_size = std::size_t{64} << 10;

bool is_stream(const fs::path& path) {
  std::error_code error;
  return descriptor_behind(path) || fs::is_other(path, error);
}

/// "run.PID.csv", then "run.PID-2.csv" and so on.
OpenFile create_beside(const fs::path& path) {
  for (unsigned number = 1;; ++number) {
    const fs::path name = fs::path{path}.replace_extension(
        fmt::format("{}{}{}", getpid(), number > 1 ? fmt::format("-{}", number) : "",
                    path.extension().string()));
    try {
      return {name, O_WRONLY | O_CREAT | O_EXCL};
    } catch (const std::system_error& failure) {
      if (failure.code() != std::errc::file_exists) throw;
    }
  }
}

bool is_taken(OpenFile& file) {
  try {
    return !file.try_lock();
  } catch (const std::system_error&) {
    return file.size() != 0;  // On a file system without locks, its writer may still be there.
  }
}

OpenFile claim(const fs::path& path, const RunRecord::Format& format, const Log& log) {
  const auto refuse = [&](std::string_view reason) {
    fail(ErrorCode::InvalidConfig, "{}: will not replace {}: {}", format.setting, path.string(),
         reason);
  };
  if (names_redirected_stream(path)) refuse("the program's own output goes there");
  const auto give_way = [&] {
    OpenFile own = create_beside(path);
    log(LogLevel::Warning, "{}: another runtime has written to {}, so this one writes {}",
        format.setting, path.string(), own.path().string());
    return own;
  };
  OpenFile file{path, O_RDWR | O_CREAT};
  if (is_taken(file)) return give_way();
  // The program may read any file later on, so only its contents can tell that it is safe to lose.
  if (!format.opening.starts_with(file.read_at(0, format.opening.size()))) {
    refuse("it holds something else; name another file, or delete this one");
  }
  // Workers of one run need not have their devices open at the same time.
  if (file.size() != 0 && file.last_written() >= process_start()) return give_way();
  file.clear();
  return file;
}

}  // namespace

RunRecord::RunRecord(const fs::path& path, const Format& format, Log log, Draft draft) try
    : format_(format),
      log_(std::move(log)),
      draft_(std::move(draft)),
      is_stream_(is_stream(path)),
      file_(is_stream_ ? OpenFile::for_output(path) : claim(path, format, log_)) {
} catch (const std::system_error& failure) {
  fail(ErrorCode::InvalidConfig, "{}: cannot create {}: {}", format.setting, path.string(),
       failure.code().message());
}

RunRecord::~RunRecord() {
  if (is_stream_) unwritten_ += format_.ending;
  flush();
}

void RunRecord::add(std::string_view text) {
  unwritten_ += text;
  // A long tail is written again only once as much text has come.
  if (unwritten_.size() >= std::max(buffer_size, tail_size_)) flush();
}

void RunRecord::flush() {
  std::string text = std::exchange(unwritten_, {});
  if ((text.empty() && !draft_) || has_failed_ || in_forked_child()) return;
  try {
    if (is_stream_) return file_.write(text);
    const std::string tail = (draft_ ? draft_() : std::string{}).append(format_.ending);
    tail_size_ = tail.size();
    file_.write(text.append(tail));
    file_.back_up(tail_size_);
  } catch (const std::system_error& failure) {
    has_failed_ = true;
    log_(LogLevel::Warning, "could not write all of {}", failure.what());
  }
}

}  // namespace cubedock::detail
