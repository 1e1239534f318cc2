// What code from GCC 13 and 14 needs beyond GCC 12's libstdc++. Each portable binary has a hidden
// copy, so that it can use whichever libstdc++ the process has already: a second one would have
// its own exception state, locales and streams.
#include <cxxabi.h>

#include <cstddef>
#include <exception>
#include <ios>
#include <string>

#if _GLIBCXX_RELEASE >= 13

template void std::basic_string<char>::_M_replace_cold(char*, std::size_t, const char*, std::size_t,
                                                       std::size_t);

// <iostream> refers to this to demand a library that sets up std::cout by itself. An older one
// does so when the first Init is made.
namespace std {
void ios_base_library_init() {}
}  // namespace std
[[gnu::init_priority(101)]] static const std::ios_base::Init standard_streams;

extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

#endif
