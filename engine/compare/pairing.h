#pragma once

#include <string>
#include <vector>

#include "engine/compare/dump.h"

namespace taper {

template <class Item>
struct Pairing {
  std::vector<std::pair<const Item*, const Item*>> pairs;  ///< The reference's, and the other's.
  std::vector<const Item*> onlyInReference;
  std::vector<const Item*> onlyInOther;
  std::vector<std::string> notes;  ///< On pairs that were made by more than equal names.
};

/// By key. Failing that, equally many samples pair in order.
Pairing<DumpSample> pairSamples(const Dump& reference, const Dump& other);

/// In the order of execution, as far as either side knows it. Each of `renames` is REGEX=TEXT, and
/// works in either direction. Throws InputError for one that is not.
Pairing<Recorded> pairTensors(const DumpSample& reference, const DumpSample& other,
                              const std::vector<std::string>& renames);

}  // namespace taper
