// Runs the two plugins beside this file: plugins C_PLUGIN SDK_PLUGIN
#include "expect.hpp"

#include <string>

namespace {

using namespace cubedock;

void multiply(const Device& device, const Parameters& params) {
  const Stream stream = device.create_stream();
  const Tensor a = stream.upload<float>(Floats{1, 2, 3, 4, 5, 6, 7, 8}, {2, 4});
  const Tensor d{stream.allocate(16), {DType::F32, {2, 2}}};
  matmul_into(stream, d, a, a.transposed(), {.alpha = 2, .kernel = "loops", .params = params});
  EXPECT(stream.download<float>(d) == Floats{60, 140, 140, 348});
  EXPECT(error_of([&] {
           matmul_into(stream, d, a, a.transposed(), {.activation = Activation::Relu});
         }) == ErrorCode::Unsupported);
}

void use_extensions(const Device& device) {
  int owner = 0;
  const Stream stream = wrap_stream(device, &owner);
  EXPECT(native_stream(stream) == &owner);
  const Timestamp start = stream.create_timestamp();

  const Code source{
      .format = "prose", .content = "text", .definitions = {{"A", "1"}}, .headers = {}};
  const Kernel kernel = Module{device, source}.kernel("x");
  const Tensor bytes = stream.allocate(DType::I8, {3});
  stream.replay(device.record([&](const Stream& recorder) {
    recorder.fill(bytes, 'o');
    launch(recorder, kernel, {.cube_count = {2}}, writes(bytes));
  }));
  std::string own = "...";
  stream.copy({wrap_buffer(device, {own.data(), 3}), {DType::I8, {3}}}, bytes);
  device.synchronize();
  EXPECT(own == "xxo" && stream.create_timestamp().seconds_since(start) >= 0);
}

}  // namespace

int main(int, char** arguments) {
  std::string log;
  const Runtime runtime{
      Config{.plugins = {.search_paths = {arguments[1], arguments[2]}},
             .backends = {{"kept_sdk", {{"count", "2"}, {"greet", "true"}, {"mood", "glad"}}}},
             .log = {.sink = [&](LogLevel, std::string_view message) { log += message; }}}};
  multiply(runtime.device("kept_c"), {{"colour", "green"}});
  multiply(runtime.device("kept_sdk:1"), {{"partition_buffering", "double"}});
  use_extensions(runtime.device());
  EXPECT(log.find("hello!") != std::string::npos);
}
