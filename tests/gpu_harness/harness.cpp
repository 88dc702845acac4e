#include <cmath>
#include <cstdlib>
#include <sstream>
#include <string_view>
#include <tuple>

#include "tests/gpu_harness/fibers.h"
#include "tests/gpu_harness/state.h"

namespace taper::harness {
namespace {

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

Machine machineOfEnvironment() {
  Machine machine{.cards = {}, .brokenKernel = variable("TAPER_TEST_BROKEN", "")};
  std::istringstream capabilities(variable("TAPER_TEST_CARDS", ""));
  for (Card card; capabilities >> card.capability;) {
    card.memoryBytes = std::stoull(variable("TAPER_TEST_MEMORY", "1000000000"));
    machine.cards.push_back(card);
  }
  machine.driverVersion =
      std::stoi(variable("TAPER_TEST_DRIVER", machine.cards.empty() ? "0" : "99000"));
  return machine;
}

}  // namespace

State& state() {
  static State own{.machine = machineOfEnvironment()};
  return own;
}

int& currentCard() {
  thread_local int card = 0;
  return card;
}

void install(const Machine& machine) {
  const std::scoped_lock lock(state().mutex);
  state().machine = machine;
  state().allowedShared.clear();
  state().barriers.clear();
  state().fault.clear();
  currentCard() = 0;
}

const Machine& machine() {
  return state().machine;
}

std::string siteText(const char* file, unsigned line) {
  const std::string_view path = file;
  return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(line);
}

std::set<std::string> barriersMet() {
  const std::scoped_lock lock(state().mutex);
  std::set<std::string> sites;
  for (const auto& [file, line] : state().barriers) {
    sites.insert(siteText(file, line));
  }
  return sites;
}

std::size_t allocatedBytes() {
  const std::scoped_lock lock(state().mutex);
  std::size_t bytes = 0;
  for (const auto& [begin, allocation] : state().allocations) {
    bytes += allocation.bytes;
  }
  return bytes;
}

void requireOnCard(const void* data, std::size_t bytes) {
  const auto* begin = static_cast<const std::byte*>(data);
  const State& own = state();
  const auto next = own.allocations.upper_bound(begin);
  const auto holds = [&](const std::byte* start, const Allocation& allocation) {
    return allocation.card == own.workingCard && begin + bytes <= start + allocation.bytes;
  };
  if (next == own.allocations.begin() || !std::apply(holds, *std::prev(next))) {
    throw Fault("an access lies outside the GPU's allocations");
  }
}

float truncated(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::fabs(nearest) > std::fabs(sum)
             ? std::nextafter(nearest, 0.0F)
             : nearest;
}

}  // namespace taper::harness
