// From OpenCL C to the driver's binary.
#include "modules.hpp"

#include <sstream>

namespace opencl {
namespace {

/// The core's cache would not notice a change to a file that the compiler had opened.
void refuse_included_files(std::string_view text, const Parameters& headers) {
  std::istringstream lines{std::string{text}};
  for (std::string line; std::getline(lines, line);) {
    std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
    constexpr std::string_view directive = "#include";
    if (!line.starts_with(directive) || line == directive) continue;
    const std::string rest = line.substr(directive.size() + 1);
    const std::string name = rest.substr(0, rest.find_first_of("\">"));
    if (!headers.contains(name)) refuse("it includes " + name + ", which is none of its headers");
  }
}

/// OpenCL splits its options at each space, which a macro's value may have.
std::string with_definitions(const sdk::Code& source) {
  std::string text;
  for (const auto& [name, value] : source.definitions) {
    if ((name + value).find_first_of("\r\n") != std::string::npos || value.ends_with('\\')) {
      refuse("the definition of " + name + " is not one line");
    }
    text.append("#define ").append(name).append(" ").append(value).append("\n");
  }
  return text.append("#line 1\n").append(source.content);
}

std::string options_for(const Context& context, const sdk::Code& source) {
  // A driver may print its warnings to the program's own output.
  std::string options = "-w -cl-kernel-arg-info";
  const auto floats = context.info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  if ((floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  for (const std::string& option : source.options) options += " " + option;
  if (options.find(" -I") != std::string::npos) refuse("give headers as text, and not by -I");
  return options;
}

Owned<cl_program> program_of(const Context& context, const std::string& text) {
  const char* start = text.c_str();
  return OPENCL_CREATE(clCreateProgramWithSource, context.handle.get(), 1U, &start, nullptr);
}

/// Tells a faulty source from a failure of the driver.
void check_build(cl_int status, const Context& context, cl_program program) {
  if (status == CL_SUCCESS || code_of(status) != ErrorCode::Internal) {
    return check(status, "compiling");
  }
  const std::string log = program == nullptr
                              ? ""
                              : query<std::string>(clGetProgramBuildInfo, program, context.device,
                                                   CL_PROGRAM_BUILD_LOG);
  refuse(log.empty() ? "the compiler failed with error " + std::to_string(status) : log);
}

}  // namespace

sdk::Binary ModuleLoader::compile(const sdk::Code& source) {
  refuse_included_files(source.content, source.headers);
  std::vector<Owned<cl_program>> owners;
  std::vector<cl_program> headers;
  std::vector<const char*> names;
  for (const auto& [name, text] : source.headers) {
    // A driver may write each header to a file of that name.
    if (name.starts_with('/') || name.find("..") != std::string::npos) {
      refuse("a header's name is absolute or has ..: " + name);
    }
    refuse_included_files(text, source.headers);
    headers.push_back(owners.emplace_back(program_of(context_, text)).get());
    names.push_back(name.c_str());
  }

  const Owned<cl_program> unlinked = program_of(context_, with_definitions(source));
  cl_program object = unlinked.get();
  cl_int status =
      clCompileProgram(object, 0, nullptr, options_for(context_, source).c_str(),
                       static_cast<cl_uint>(names.size()), names.empty() ? nullptr : headers.data(),
                       names.empty() ? nullptr : names.data(), nullptr, nullptr);
  check_build(status, context_, object);
  const Owned<cl_program> linked{
      clLinkProgram(context_.handle.get(), 0, nullptr, "", 1, &object, nullptr, nullptr, &status)};
  check_build(status, context_, linked.get());

  std::string binary(query<std::size_t>(clGetProgramInfo, linked.get(), CL_PROGRAM_BINARY_SIZES),
                     '\0');
  char* start = binary.data();
  OPENCL_CALL(clGetProgramInfo, linked.get(), CL_PROGRAM_BINARIES, sizeof start,
              static_cast<void*>(&start), nullptr);
  return {"opencl_binary", binary};
}

}  // namespace opencl
