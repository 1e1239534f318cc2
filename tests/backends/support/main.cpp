#include "support/devices.hpp"

#include <catch2/catch_session.hpp>

#include <cstdlib>

int main(int argc, char** argv) {
  Catch::Session session;
  // The seed shuffles the test cases, and shards cover them all only if they agree on it.
  session.configData().rngSeed = 1;
  session.configData().rngSeedWasFixed = true;
  const int status = session.run(argc, argv);
  return cubedock::test::close_devices() ? status : EXIT_FAILURE;
}
