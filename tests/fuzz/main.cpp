// Stands in for libFuzzer: runs the target once on each file in a folder.
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  if (argc != 2 || std::filesystem::is_empty(argv[1])) {
    std::fprintf(stderr, "usage: %s FOLDER_OF_INPUTS\n", argv[0]);
    return 2;
  }
  for (const auto& entry : std::filesystem::directory_iterator{argv[1]}) {
    std::fprintf(stderr, "%s\n", entry.path().c_str());
    std::ifstream stream{entry.path(), std::ios::binary};
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>{stream}, {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
