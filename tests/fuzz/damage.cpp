// Feeds each parser its seeds: whole, cut short, and with bytes changed. The same every time.

#include <fstream>
#include <random>
#include <sstream>

#include <fmt/core.h>

#include "datasets/io/folder.h"
#include "tests/fuzz/targets.h"

namespace {

std::string damaged(std::string bytes, std::mt19937& random) {
  if (random() % 4 == 0) {
    return bytes.substr(0, random() % bytes.size());
  }
  for (auto changes = 1 + random() % 3; changes > 0; --changes) {
    char& byte = bytes[random() % bytes.size()];
    byte = static_cast<char>(random() % 2 == 0 ? byte ^ (1U << random() % 8) : random());
  }
  return bytes;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) {
    fmt::print(stderr, "Usage: taper_damage SEEDS ROUNDS\n");
    return 2;
  }
  for (const auto& [name, target] : taper::fuzzTargets()) {
    const auto seeds = taper::filesUnder(taper::Path(arguments[1]) / name, false, {});
    for (const taper::Path& seed : seeds) {
      fmt::print(stderr, "{}\n", seed.string());
      std::ostringstream content;
      content << std::ifstream(seed, std::ios::binary).rdbuf();
      taper::feed(target, content.str());
      std::mt19937 random(1);
      for (int round = 0; round < std::stoi(arguments[2]); ++round) {
        taper::feed(target, damaged(content.str(), random));
      }
    }
    if (seeds.empty()) {
      fmt::print(stderr, "There are no seeds for {}\n", name);
      return 1;
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
