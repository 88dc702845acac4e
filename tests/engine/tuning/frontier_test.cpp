#include "engine/tuning/frontier.h"

#include <random>

#include <gtest/gtest.h>

namespace taper {
namespace {

TEST(Frontier, NoMixtureOfTheSameSizeOrLessHasLessHarm) {
  constexpr std::size_t kGroups = 5;
  constexpr std::size_t kOptions = 4;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector groups(kGroups, std::vector<Option>(kOptions));
    for (std::vector<Option>& options : groups) {
      std::ranges::generate(options, [&random] {
        return Option{random() % 20, static_cast<double>(random() % 1000)};
      });
    }
    const Frontier frontier(groups);
    for (std::size_t code = 0; code < std::size_t{1} << (2 * kGroups); ++code) {
      std::vector<std::size_t> choices(kGroups);
      for (std::size_t group = 0; group < kGroups; ++group) {
        choices[group] = code >> (2 * group) & (kOptions - 1);
      }
      const Option other = frontier.totalOf(choices);
      for (const Option& point : frontier.points()) {
        ASSERT_TRUE(other.bytes > point.bytes || other.harm >= point.harm);
      }
      ASSERT_GE(other.harm, frontier.points().back().harm);
      ASSERT_LE(frontier.totalOf(frontier.choicesWithin(other.bytes)).bytes, other.bytes);
    }
  }
}

}  // namespace
}  // namespace taper
