// Runs a test case on every backend that starts here:
//
//   DEVICE_TEST_CASE("an upload reads back", "[transfer]") { device.create_stream(); ... }
//
// CUBEDOCK_TEST_DEVICES=cuda,vulkan:1 names the devices instead. One that cannot start is then a
// failure, unless its name ends in a question mark. CUBEDOCK_TEST_OPTIONS=name=value,... gives
// their backend options.
#pragma once

#include <cubedock/cubedock.hpp>

#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::test {

/// The config of the shared runtime, for a test that needs a runtime of its own. It lists this
/// backend alone, turns on its validation, and has a log sink on which an error fails the test.
[[nodiscard]] Config base_config(std::string_view backend);

/// Calls `body` with one shared device, and has Catch2 run the test case again for each other one.
/// Afterwards it waits for the device, and fails the test if an error was logged.
void for_each_device(const std::function<void(const Device&)>& body);

/// Closes the shared devices. False if that logged an error.
[[nodiscard]] bool close_devices();

/// The comma-separated words of an environment variable.
[[nodiscard]] std::vector<std::string> environment_list(const char* name);

}  // namespace cubedock::test

#define CUBEDOCK_DEVICE_TEST_CASE(body, ...)                          \
  static void body(const ::cubedock::Device&);                        \
  TEST_CASE(__VA_ARGS__) { ::cubedock::test::for_each_device(body); } \
  static void body(const ::cubedock::Device& device)

/// A `TEST_CASE` whose body has a `device`.
#define DEVICE_TEST_CASE(...) \
  CUBEDOCK_DEVICE_TEST_CASE(INTERNAL_CATCH_UNIQUE_NAME(device_test_), __VA_ARGS__)
