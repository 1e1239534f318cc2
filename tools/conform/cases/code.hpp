// Code for the subject, and its modules.
#pragma once

#include "cases/translated.hpp"

#include <memory>
#include <string>
#include <vector>

namespace cubedock::conform {

[[nodiscard]] std::vector<cubedock_code_format> list_formats(const Subject& subject);
[[nodiscard]] bool lists_format(const Subject& subject, std::string_view name);
[[nodiscard]] bool lists_source(const Subject& subject, std::string_view name);

/// Code in the ABI's form. `content` is a copy, whose heap block is aligned as the ABI asks.
struct Code {
  Code(std::string_view format, std::string_view bytes);
  [[nodiscard]] static Code of(const cubedock_callable& callable);
  [[nodiscard]] static Code of(const Subject& subject, Translated translated);

  [[nodiscard]] Outcome compile(const Subject& subject, std::vector<Code>& binaries) const;
  [[nodiscard]] Outcome load(const Subject& subject, cubedock_module** module) const;
  /// A binary stays as it is. Throws `Skip` where the compiler is missing.
  [[nodiscard]] Code compiled(const Subject& subject) const;

  std::string format;
  std::vector<char> content;
  std::vector<const char*> options;
  std::shared_ptr<const Translated> origin;  ///< Where it comes from the kernel language.
};

/// A module, and one of its kernels.
struct Loaded {
  Loaded(const Subject& subject, const Code& binary, const std::string& name);

  Owned<cubedock_module> module;
  Owned<cubedock_kernel> kernel;
};

/// A kernel of the language that is ready to launch.
class LanguageKernel {
 public:
  LanguageKernel(const Subject& subject, Translated translated);

  void launch(cubedock_stream* stream, const std::vector<Passed>& arguments) const;

 private:
  const Subject& subject_;
  Code binary_;
  Loaded loaded_;
};

/// A file that has no name but this one, and lasts as long as the process.
[[nodiscard]] std::string write_temporary_file(std::string_view content);

}  // namespace cubedock::conform
