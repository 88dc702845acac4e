#include "engine/tuning/frontier.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace taper {

Frontier::Frontier(std::vector<std::vector<Option>> groups) : groups_(std::move(groups)) {
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const std::vector<Option>& options = groups_[group];
    const auto least = std::ranges::min_element(
        options, {}, [](const Option& own) { return std::pair(own.bytes, own.harm); });
    smallest_.push_back(least - options.begin());
    for (Upgrade next = bestUpgrade(group, smallest_.back(), SIZE_MAX); next.gain > 0;) {
      upgrades_.push_back(next);
      next = bestUpgrade(group, next.option, SIZE_MAX);
      next.gain = std::min(next.gain, upgrades_.back().gain);
    }
  }
  std::ranges::stable_sort(upgrades_, std::greater(), &Upgrade::gain);
  std::vector<std::size_t> choices = smallest_;
  points_.push_back(totalOf(choices));
  for (const Upgrade& upgrade : upgrades_) {
    choices[upgrade.group] = upgrade.option;
    points_.push_back(totalOf(choices));
  }
}

Frontier::Upgrade Frontier::bestUpgrade(std::size_t group, std::size_t from,
                                        std::size_t room) const {
  const std::vector<Option>& options = groups_[group];
  Upgrade best{group};
  for (std::size_t index = 0; index < options.size(); ++index) {
    const std::size_t more =
        options[index].bytes - std::min(options[index].bytes, options[from].bytes);
    if (more > 0 && more <= room) {
      const double gain = (options[from].harm - options[index].harm) / static_cast<double>(more);
      best = gain > best.gain ? Upgrade{group, index, gain} : best;
    }
  }
  return best;
}

std::vector<std::size_t> Frontier::choicesAt(std::size_t point) const {
  std::vector<std::size_t> choices = smallest_;
  for (std::size_t index = 0; index < point; ++index) {
    choices[upgrades_[index].group] = upgrades_[index].option;
  }
  return choices;
}

std::vector<std::size_t> Frontier::choicesWithin(std::size_t bytes) const {
  const std::size_t fitting =
      std::ranges::upper_bound(points_, bytes, {}, &Option::bytes) - points_.begin();
  std::vector<std::size_t> choices = choicesAt(std::max<std::size_t>(fitting, 1) - 1);
  for (Upgrade best{.gain = 1}; best.gain > 0;) {
    const std::size_t room = bytes - std::min(bytes, totalOf(choices).bytes);
    best = {};
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      best = std::ranges::max(best, bestUpgrade(group, choices[group], room), {}, &Upgrade::gain);
    }
    choices[best.group] = best.gain > 0 ? best.option : choices[best.group];
  }
  return choices;
}

Option Frontier::totalOf(const std::vector<std::size_t>& choices) const {
  Option total;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    total.bytes += groups_[group][choices[group]].bytes;
    total.harm += groups_[group][choices[group]].harm;
  }
  return total;
}

}  // namespace taper
