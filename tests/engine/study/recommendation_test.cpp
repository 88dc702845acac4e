#include "engine/study/recommendation.h"

#include <gmock/gmock.h>

#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using testing::Contains;
using testing::HasSubstr;

Entrant entrantOf(const std::string& name, const char* format, double bits, double divergence) {
  return {.name = name,
          .fingerprint = std::hash<std::string>()(name),
          .format = &formatNamed(format),
          .bits = bits,
          .bytes = 1e6 * bits,
          .divergence = divergence,
          .divergenceError = 1e-4,
          .isWithinBudget = divergence <= 0.005,
          .command = "taper export m --recipe " + name,
          .target = "taper"};
}

Entrant chosen(Entrant entrant) {
  entrant.isChosen = true;
  return entrant;
}

void addContest(RunLog& log, const std::string& basis, const std::vector<Entrant>& entrants) {
  StudyRun& run = log.runs.emplace_back();
  run.id = std::to_string(log.runs.size());
  run.section.contest = {.subject = "m", .basis = basis, .divergenceName = "KL"};
  run.section.contest->original = {.name = "stored", .bits = 16, .bytes = 16e6};
  run.section.contest->entrants = entrants;
  for (const Entrant& entrant : entrants) {
    run.section.outcomes.rows.push_back({{{entrant.name}}});
  }
}

TEST(Recommendation, IsTheSmallestWithinTheBudgetOrElseTheClosest) {
  RunLog log;
  addContest(log, "a",
             {entrantOf("four", "nvfp4", 4.5, 0.1), entrantOf("eight", "hif8", 8, 0.02),
              entrantOf("wide", "bf16", 16, 1e-5)});
  EXPECT_EQ(recommend(log)->entrant.name, "eight");
  addContest(log, "a",
             {entrantOf("nine", "e4m3", 9, 0.004), entrantOf("twelve", "hif8", 12, 0.001)});
  EXPECT_EQ(recommend(log)->entrant.name, "nine");
  EXPECT_EQ(recommend(log)->rival->name, "eight");
  EXPECT_THAT(recommend(log)->section.findings, Contains(HasSubstr("44% smaller")));
}

TEST(Recommendation, LeavesTheChosenRecipeOnlyForAClearlyCloserOneOfItsSize) {
  RunLog log;
  addContest(log, "a",
             {chosen(entrantOf("mine", "hif8", 8.4, 0.0100)),
              entrantOf("level", "e4m3", 8.4, 0.0099), entrantOf("big", "int8", 10, 0.001)});
  EXPECT_EQ(recommend(log)->entrant.name, "mine");
  EXPECT_THAT(recommend(log)->section.findings,
              Contains(HasSubstr("0.7 standard errors, so the two are level")));
  addContest(log, "a", {entrantOf("better", "e4m3", 8.3, 0.008)});
  EXPECT_EQ(recommend(log)->entrant.name, "better");
}

TEST(Recommendation, NeverComparesFiguresFromOtherWindows) {
  RunLog log;
  addContest(log, "a", {chosen(entrantOf("mine", "hif8", 8, 0.01))});
  addContest(log, "b", {entrantOf("elsewhere", "e4m3", 8, 0.001)});
  EXPECT_EQ(recommend(log)->entrant.name, "elsewhere");
  EXPECT_FALSE(recommend(log)->rival);
  EXPECT_THAT(recommend(log)->section.findings, Contains(HasSubstr("mine, was not measured")));
}

TEST(Recommendation, NamesARecipeThatDidBetterOnOtherWindows) {
  RunLog log;
  addContest(log, "a", {entrantOf("earlier", "int8", 8, 0.001)});
  addContest(log, "b", {chosen(entrantOf("mine", "hif8", 8.4, 0.01))});
  EXPECT_THAT(recommend(log)->section.findings.front(), HasSubstr("But earlier had 0.001"));
}

TEST(Recommendation, TakesAStaleRunOnlyIfThereIsNoOther) {
  RunLog log;
  addContest(log, "a", {entrantOf("old", "hif8", 8, 0.001)});
  log.runs.back().freshness = Freshness::Stale;
  EXPECT_THAT(recommend(log)->section.findings, Contains(HasSubstr("has changed since")));
  addContest(log, "a", {entrantOf("new", "e4m3", 8, 0.01)});
  EXPECT_EQ(recommend(log)->entrant.name, "new");
}

TEST(Recommendation, TellsRecipesOfOneNameApart) {
  RunLog log;
  addContest(log, "a", {entrantOf("hif8", "hif8", 8, 0.01)});
  addContest(log, "", {{.name = "hif8", .fingerprint = 1, .isChosen = true, .target = "ascend"}});
  EXPECT_THAT(recommend(log)->command, HasSubstr("--for taper"));
}

TEST(Recommendation, StandsAgainstThePinnedRowAndNamesTheExportsTarget) {
  RunLog log;
  addContest(log, "a", {entrantOf("old", "e4m3", 8, 0.04), entrantOf("new", "hif8", 8, 0.01)});
  addContest(log, "",
             {{.name = "new",
               .fingerprint = std::hash<std::string>()("new"),
               .isChosen = true,
               .target = "ascend"}});
  log.baseline = {"1", 0};
  EXPECT_EQ(recommend(log)->baseline.name, "old");
  EXPECT_THAT(recommend(log)->section.findings.at(1), HasSubstr("75% lower"));
  EXPECT_EQ(recommend(log)->command, "taper export m --recipe new --for ascend -o quantized");
}

TEST(Recommendation, NeedsANarrowRecipeWithFiniteOutputs) {
  RunLog log;
  EXPECT_FALSE(recommend(log));
  addContest(log, "a", {entrantOf("ruined", "e4m3", 8, kNan), entrantOf("wide", "bf16", 16, 0)});
  EXPECT_FALSE(recommend(log));
}

}  // namespace
}  // namespace taper
