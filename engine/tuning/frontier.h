#pragma once

#include <cstddef>
#include <vector>

namespace taper {

/// One way to run a group of layers.
struct Option {
  std::size_t bytes = 0;
  double harm = 0;
};

/// Solves the knapsack of one option for each group, for all sizes at once. It starts from each
/// group's smallest option, and takes the upgrades in the order of their gain per byte. Every
/// mixture on that way has the least harm that its size allows.
class Frontier {
public:
  /// Every group needs an option.
  explicit Frontier(std::vector<std::vector<Option>> groups);

  /// Returns the totals of the mixtures, from the smallest.
  const std::vector<Option>& points() const { return points_; }
  /// Returns the index of each group's option in a mixture.
  std::vector<std::size_t> choicesAt(std::size_t point) const;
  /// Returns the last mixture that fits, with what is left spent on any upgrade that still does.
  std::vector<std::size_t> choicesWithin(std::size_t bytes) const;
  Option totalOf(const std::vector<std::size_t>& choices) const;

private:
  struct Upgrade {
    std::size_t group = 0;
    std::size_t option = 0;
    double gain = 0;  ///< Per byte.
  };

  /// Returns the group's option with the greatest gain per byte among those that `room` allows.
  Upgrade bestUpgrade(std::size_t group, std::size_t from, std::size_t room) const;

  std::vector<std::vector<Option>> groups_;
  std::vector<std::size_t> smallest_;
  std::vector<Upgrade> upgrades_;
  std::vector<Option> points_;
};

}  // namespace taper
