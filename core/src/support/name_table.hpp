#pragma once

#include <mutex>
#include <set>
#include <string>

namespace cubedock::detail {

/// Keeps one copy of each name, so that others can hold a view of it. Any thread may call it.
class NameTable {
 public:
  /// A copy of `name` that lasts as long as the table.
  [[nodiscard]] const std::string& intern(const std::string& name) {
    const std::scoped_lock lock{mutex_};
    return *names_.insert(name).first;
  }

 private:
  std::mutex mutex_;
  std::set<std::string> names_;
};

}  // namespace cubedock::detail
