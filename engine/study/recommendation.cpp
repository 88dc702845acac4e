#include "engine/study/recommendation.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/present/cells.h"

namespace taper {
namespace {

/// Recipes whose sizes differ by no more than this many bits, as by their scales, are of one size.
constexpr double kSameSize = 0.125;

/// A difference of fewer standard errors may be chance.
constexpr double kLeastErrors = 2;

/// An entrant, with the run that measured it.
struct Placing {
  const Entrant* entrant = nullptr;
  const StudyRun* run = nullptr;

  const Entrant* operator->() const { return entrant; }
  const Contest& contest() const { return *run->section.contest; }
};

using Placings = std::vector<Placing>;

/// Returns the entrants of all runs on the subject that was measured last, the latest first.
/// Stale runs count only if there are no others.
Placings entriesOfLatestSubject(const RunLog& log) {
  Placings entries;
  for (const StudyRun& run : std::views::reverse(log.runs)) {
    if (const std::optional<Contest>& contest = run.section.contest) {
      for (const Entrant& entrant : contest->entrants) {
        entries.push_back({&entrant, &run});
      }
    }
  }
  const auto measured = std::ranges::find_if(
      entries, [](const Placing& entry) { return !entry.contest().basis.empty(); });
  const std::string subject = measured != entries.end() ? measured->contest().subject : "";
  std::erase_if(entries, [&](const Placing& own) { return own.contest().subject != subject; });
  const auto isStale = [](const Placing& own) { return own.run->freshness == Freshness::Stale; };
  const auto isFresh = [&](const Placing& own) {
    return !isStale(own) && !own.contest().basis.empty();
  };
  if (std::ranges::any_of(entries, isFresh)) {
    std::erase_if(entries, isStale);
  }
  return entries;
}

/// Returns the entry that passes `test` with the least `key`; of equals, the latest.
std::optional<Placing> leastEntry(Placings entries, const auto& test, const auto& key) {
  std::erase_if(entries, std::not_fn(test));
  return entries.empty() ? std::nullopt : std::optional(std::ranges::min(entries, {}, key));
}

std::optional<Placing> latestEntry(const Placings& entries, const auto& test) {
  return leastEntry(entries, test, [](const Placing&) { return 0; });
}

double entryDivergence(const Placing& entry) {
  return std::isnan(entry->divergence) ? kInfinity : entry->divergence;
}

/// Returns by how many standard errors `other` diverges more than `own`, or NaN if there are none.
/// The two errors are taken as independent, which overstates them on the same windows.
double errorsApart(const Entrant& own, const Entrant& other) {
  return (other.divergence - own.divergence) /
         std::hypot(own.divergenceError, other.divergenceError);
}

bool isRecommendable(const Placing& entry) {
  return !entry->command.empty() && entry->bits < 16 && std::isfinite(entry->divergence);
}

/// Picks the closest recipe of the size that was chosen, or else of the size that the budget needs.
std::optional<Placing> winnerAmong(const Placings& field, const std::optional<Placing>& chosen) {
  const auto bitsOf = [](const Placing& entry) { return entry->bits; };
  const auto passes = [](const Placing& own) {
    return isRecommendable(own) && own->isWithinBudget;
  };
  const std::optional<Placing> measure = chosen ? chosen : leastEntry(field, passes, bitsOf);
  const auto fits = [&measure](const Placing& own) {
    return isRecommendable(own) && (!measure || own->bits <= (*measure)->bits + kSameSize);
  };
  const std::optional<Placing> closest = leastEntry(field, fits, entryDivergence);
  const bool isLevel = closest && chosen && fits(*chosen) &&
                       errorsApart(*closest->entrant, *chosen->entrant) < kLeastErrors;
  return isLevel ? chosen : closest;
}

/// A rival of about the winner's size counts first, and otherwise the nearest in size.
std::optional<Placing> rivalAmong(const Placings& field, const Placing& winner) {
  return leastEntry(
      field, [&](const Placing& own) { return own->format != winner->format && own->bits < 16; },
      [&](const Placing& own) {
        return std::pair(std::max(own->bits - winner->bits - 0.5, 0.0), entryDivergence(own));
      });
}

/// Returns the entrants that were measured on the latest windows. A recipe that was measured there
/// twice counts once, with the latest figures that come with a command.
Placings latestFieldAmong(const Placings& all) {
  const std::optional<Placing> anchor =
      latestEntry(all, [](const Placing& own) { return !own.contest().basis.empty(); });
  Placings field;
  for (const Placing& entry : all) {
    const auto repeats = [&entry](const Placing& later) {
      return later->fingerprint == entry->fingerprint &&
             (!later->command.empty() || entry->command.empty());
    };
    if (anchor && entry.contest().basis == anchor->contest().basis &&
        std::ranges::none_of(field, repeats)) {
      field.push_back(entry);
    }
  }
  return field;
}

/// Returns the pinned row, if it was measured on the winner's windows and is another recipe.
std::optional<Entrant> pinnedAgainst(const RunLog& log, const Placing& winner) {
  const StudyRun* run = log.baselineRun();
  if (run == nullptr || !run->section.contest ||
      run->section.contest->basis != winner.contest().basis) {
    return std::nullopt;
  }
  const std::vector<Entrant>& entrants = run->section.contest->entrants;
  const auto found = std::ranges::find(
      entrants, run->section.outcomes.rows[log.baseline->row].cells.front().text, &Entrant::name);
  return found != entrants.end() && found->fingerprint != winner->fingerprint
             ? std::optional(*found)
             : std::nullopt;
}

std::string shareChangeText(double share, const char* less, const char* more) {
  const double percent = 100 * std::fabs(share);
  return fmt::format("{:.{}f}% {}", percent, percent < 10 ? 1 : 0, share < 0 ? less : more);
}

std::string againstText(const Entrant& own, const Entrant& other, const Contest& contest) {
  const double size = own.bytes / other.bytes - 1;
  std::string text = std::fabs(size) < 5e-4 ? "it is as large"
                                            : "it is " + shareChangeText(size, "smaller", "larger");
  text += fmt::format(" ({} against {})", bytesCell(own.bytes).text, bytesCell(other.bytes).text);
  if (other.divergence > 0 && std::isfinite(other.divergence)) {
    text += fmt::format(", and its {} is {} ({:.3g} against {:.3g})", contest.divergenceName,
                        shareChangeText(own.divergence / other.divergence - 1, "lower", "higher"),
                        own.divergence, other.divergence);
  } else if (std::isfinite(own.cost - other.cost)) {
    text += fmt::format(", and its {} is {:.2f}% {}", contest.costName, 100 * std::fabs(own.cost),
                        own.cost < 0 ? "lower" : "higher");
    text += std::isfinite(own.costError) ? fmt::format(" (± {:.2f})", 100 * own.costError) : "";
  }
  return text + ".";
}

std::string certaintyText(const Recommendation& own, const Contest& contest) {
  const std::string text = "It was measured on " + contest.sample + ". ";
  if (!own.rival) {
    return text + "No other narrow format was measured there, so one of them may do better.";
  }
  const double errors = errorsApart(own.entrant, *own.rival);
  if (!std::isfinite(errors)) {
    return text + "There is no standard error by which to judge the gap to the rival.";
  }
  return text + fmt::format("The gap to the rival is {:.1f} standard errors, {}.",
                            std::fabs(errors),
                            std::fabs(errors) < kLeastErrors
                                ? "so the two are level as far as this data can tell"
                                : "which is more than chance on this data");
}

Table standingsTable(const Recommendation& own, const Contest& contest) {
  Table table{{{"", "", false},
               {"Recipe", "", false},
               {"Bits", "Per weight of the linear layers, with scales"},
               {"Size"},
               {contest.divergenceName, "From FP32's outputs, with one standard error"},
               {"Change", "Of the " + contest.costName + ", with one standard error"}}};
  const auto add = [&](const char* part, const Entrant& entrant) {
    table.rows.push_back(
        {{{part},
          {entrant.name},
          figureCell(entrant.bits, fmt::format("{:.2f}", entrant.bits)),
          bytesCell(entrant.bytes),
          figureCell(entrant.divergence, measuredText(entrant.divergence, entrant.divergenceError)),
          figureCell(entrant.cost,
                     fmt::format("{:+.2f}%", 100 * entrant.cost) +
                         (entrant.costError > 0 ? fmt::format(" ± {:.2f}", 100 * entrant.costError)
                                                : ""))},
         entrant.format});
  };
  add("Recommended", own.entrant);
  if (own.rival) {
    add("Best rival", *own.rival);
  }
  add("Baseline", own.baseline);
  return table;
}

std::vector<std::string> recommendationFindings(const Recommendation& own, const Contest& contest) {
  const Entrant& best = own.entrant;
  std::vector<std::string> findings{
      fmt::format("Use {} for {}: it has a {} of {:.3g} at {:.2f} bits per weight.", best.name,
                  contest.subject, contest.divergenceName, best.divergence, best.bits),
      fmt::format("Against the baseline, {}, {}", own.baseline.name,
                  againstText(best, own.baseline, contest))};
  if (own.rival && own.rival->fingerprint == own.baseline.fingerprint) {
    findings.back() += " That is also the best rival.";
  } else if (own.rival) {
    findings.push_back(fmt::format("Against the best rival, {}, {}", own.rival->name,
                                   againstText(best, *own.rival, contest)));
  }
  findings.push_back(certaintyText(own, contest));
  if (own.rival && best.hasSteps && !own.rival->hasSteps) {
    findings.emplace_back("The rival had no steps, such as GPTQ, which might help it as much.");
  }
  if (!best.isWithinBudget) {
    findings.push_back(fmt::format(
        "Its {} is above what a budget of {:.3g}% in {} allows; 'taper tune' finds the smallest "
        "recipe within that.",
        contest.divergenceName, 100 * contest.budget, contest.costName));
  }
  findings.insert(findings.end(), contest.caveats.begin(), contest.caveats.end());
  return findings;
}

Json entrantJson(const Entrant& entrant) {
  return {{"recipe", entrant.name},
          {"bits_per_weight", entrant.bits},
          {"bytes", static_cast<std::uint64_t>(std::clamp(entrant.bytes, 0.0, 0x1p63))},
          {"divergence", entrant.divergence},
          {"divergence_error", entrant.divergenceError},
          {"cost", entrant.cost}};
}

}  // namespace

std::optional<Recommendation> recommend(const RunLog& log) {
  const Placings all = entriesOfLatestSubject(log);
  const Placings field = latestFieldAmong(all);
  const auto isSameAs = [](const Placing& one) {
    return [one](const Placing& other) { return other->fingerprint == one->fingerprint; };
  };
  const std::optional<Placing> choice =
      latestEntry(all, [](const Placing& own) { return own->isChosen; });
  const std::optional<Placing> chosen =
      choice ? latestEntry(field, isSameAs(*choice)) : std::nullopt;
  const std::optional<Placing> winner = winnerAmong(field, chosen);
  if (!winner) {
    return std::nullopt;
  }

  Recommendation own;
  own.entrant = *winner->entrant;
  const std::optional<Entrant> pinned = pinnedAgainst(log, *winner);
  own.baseline = pinned.value_or(winner->contest().original);
  if (const std::optional<Placing> rival = rivalAmong(field, *winner)) {
    own.rival = *rival->entrant;
  }
  // The latest run of this recipe may be its export, which knows the target.
  const Placing last = *latestEntry(all, isSameAs(*winner));
  own.command = own.entrant.command + " --for " + last->target + " -o quantized";
  for (const ShownRecipe& recipe : winner->run->section.recipes) {
    own.recipe = recipe.title == own.entrant.name ? recipe : own.recipe;
  }

  const Contest& contest = winner->contest();
  ReportSection& section = own.section;
  section.title = "Recommendation";
  section.findings = recommendationFindings(own, contest);
  if (chosen && (*chosen)->fingerprint != own.entrant.fingerprint) {
    section.findings.push_back(
        fmt::format("It stays closer to FP32 than {}, which was chosen.", (*chosen)->name));
  }
  if (choice && !chosen) {
    section.findings.push_back(
        fmt::format("The last recipe that was chosen, {}, was not measured on these windows, so it "
                    "is not compared.",
                    (*choice)->name));
  }
  const auto mayWin = [&](const Placing& other) {
    return !other.contest().basis.empty() && other.contest().basis != contest.basis &&
           other->format != own.entrant.format && other->bits <= own.entrant.bits + kSameSize &&
           other->divergence < own.entrant.divergence && !latestEntry(field, isSameAs(other));
  };
  if (const std::optional<Placing> other = leastEntry(all, mayWin, entryDivergence)) {
    section.findings.front() += fmt::format(
        " But {} had {:.3g} at {:.2f} bits on other windows, so measure the two side by side.",
        (*other)->name, (*other)->divergence, (*other)->bits);
  }
  if (winner->run->freshness == Freshness::Stale) {
    section.findings.emplace_back("The model or its data has changed since, so measure again.");
  }
  section.notes = {
      chosen ? "It is the closest to FP32 of the recipes that are no larger than the one chosen."
      : own.entrant.isWithinBudget
          ? "It is the smallest recipe within the budget."
          : "No narrow recipe is within the budget, and this one is the closest to FP32.",
      "Only recipes of one model on the same windows are compared."};
  if (log.baselineRun() != nullptr && !pinned) {
    section.notes.emplace_back(
        "The pinned row is no other recipe on these windows, so the model itself is the baseline.");
  }
  section.addTable("In figures", standingsTable(own, contest));
  section.command = own.command;
  section.recipes = {own.recipe};
  return own;
}

Json toJson(const Recommendation& recommendation) {
  Json json = entrantJson(recommendation.entrant);
  json["baseline"] = entrantJson(recommendation.baseline);
  json["rival"] = recommendation.rival ? entrantJson(*recommendation.rival) : Json();
  json["findings"] = recommendation.section.findings;
  json["command"] = recommendation.command;
  return json;
}

}  // namespace taper
