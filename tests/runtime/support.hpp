#pragma once

#include <cubedock/cubedock.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace cubedock::test {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;

/// The `lib` folder beside this program's `bin`.
inline fs::path library_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib";
}

inline fs::path fixture(const std::string& name) {
  return library_folder() / "cubedock-fixtures" / ("fixture_" + name + ".so");
}

class TemporaryFolder : public fs::path {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "cubedock-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    assign(name);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { fs::remove_all(*this); }
};

/// Sets an environment variable for a scope, and unsets it afterwards.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace cubedock::test
