// Stands in for libFuzzer where there is none: runs each file, and then variations of it that are the same every time.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "arena/support/base/random.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: %s VARIATIONS FILE...\n", argv[0]);
    return 2;
  }
  for (int argument = 2; argument < argc; ++argument) {
    std::fprintf(stderr, "%s\n", argv[argument]);
    std::ifstream file(argv[argument], std::ios::binary);
    const std::vector<std::uint8_t> seed(std::istreambuf_iterator<char>(file), {});
    if (seed.empty()) return 2;
    LLVMFuzzerTestOneInput(seed.data(), seed.size());

    larder::FastRandom random(seed.size());
    for (int left = std::stoi(argv[1]); left > 0; --left) {
      const std::size_t size = left % 8 == 0 ? 1 + random.next() % seed.size() : seed.size();
      std::vector<std::uint8_t> input(seed.data(), seed.data() + size);
      for (int i = 0; i <= left % 3; ++i) input[random.next() % size] = static_cast<std::uint8_t>(random.next());
      LLVMFuzzerTestOneInput(input.data(), input.size());
    }
  }
  return 0;
}
