// Exceptions and standard types pass both ways between a program and a library that another
// compiler built.
#include <cubedock/cubedock.hpp>

#include <cassert>
#include <exception>
#include <filesystem>
#include <iostream>

int main() {
  const cubedock::Runtime runtime;
  const cubedock::Device device = runtime.device("cpu");
  for (const cubedock::PluginReport& plugin : runtime.plugins()) {
    std::cout << plugin.path.filename().string() << '\n';
  }

  try {
    static_cast<void>(runtime.device("abacus"));
  } catch (const cubedock::Error& error) {
    assert(error.code() == cubedock::ErrorCode::Unavailable);
    std::cout << "caught the library's: " << error.what() << '\n';
  }

  struct Own {};
  try {
    static_cast<void>(device.record([](const cubedock::Stream&) { throw Own{}; }));
  } catch (Own) {
    std::cout << "caught its own\n";
  }
  // With a second libstdc++ in the process, one would count the throws and the other the catches.
  return std::uncaught_exceptions();
}
