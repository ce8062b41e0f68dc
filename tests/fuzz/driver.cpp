// Stands in for libFuzzer in the ordinary builds: it gives a target the same random inputs every time.
#include <fmt/core.h>

#include <cstdlib>
#include <random>

#include "fuzz/input.hpp"

int main(int argc, char** argv) try {
  const std::uint64_t count = argc == 2 ? std::strtoull(argv[1], nullptr, 10) : 0;
  if (count == 0) {
    fmt::print(stderr, "usage: {} COUNT\n", argv[0]);
    return 2;
  }
  for (std::uint64_t seed = 1; seed <= count; ++seed) {
    std::mt19937_64 random{seed};
    std::vector<std::uint8_t> input(random() % 1024);
    // A zero asks for what is usual, so inputs with many go deeper.
    const std::uint64_t zeros_in_8 = random() % 6;
    for (std::uint8_t& byte : input) byte = random() % 8 < zeros_in_8 ? 0 : random();
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  fmt::print("{} inputs\n", count);
  return 0;
} catch (const std::exception& failure) {
  std::fputs(failure.what(), stderr);
  return 1;
}
