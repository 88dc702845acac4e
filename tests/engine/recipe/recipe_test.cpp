#include <fnmatch.h>

#include "datasets/io/atomic_file.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_edit.h"
#include "engine/recipe/recipe_file.h"
#include "engine/recipe/recipe_form.h"
#include "engine/recipe/steps/step_kinds.h"
#include "tests/support/test_data.h"

namespace taper {
namespace {

class Recipes : public testing::Test {
protected:
  std::string describe(const Recipe& recipe, std::size_t tensor) const {
    return recipe.quantizationFor(dataset.tensors[tensor]).description();
  }

  Dataset dataset{.tensors = {floatTensor("fc[0].weight", {1}, {1}),
                              floatTensor("fc.grad_output", {1}, {1}),
                              floatTensor("head.weight", {1}, {1})}};
  ScratchFolder folder;
};

TEST_F(Recipes, DefaultsFollowTheFormatAndTheRole) {
  EXPECT_EQ(describe({}, 0), "HiF8, per tensor, amax to 15");
  EXPECT_EQ(describe({}, 1), "HiF8, per tensor, amax to 224");
  EXPECT_EQ(describe(recipeNamed("bf16"), 0), "BF16, unscaled");
  EXPECT_EQ(describe(recipeNamed("fp8"), 1), "E5M2, per tensor, amax to 57344");
  EXPECT_EQ(describe(withRole({}, "head*", Role::OutputGradient), 2),
            "HiF8, per tensor, amax to 224");
}

TEST_F(Recipes, AScaleByHandIsForOneTensorAndOneFormat) {
  const Recipe tuned = withScaleMoved({}, dataset.tensors[0], 15, 2, dataset);
  EXPECT_EQ(describe(tuned, 0), "HiF8, scale 30");
  EXPECT_EQ(describe(tuned, 2), "HiF8, per tensor, amax to 15");
  const Settings e4m3{.format = &formatNamed("e4m3")};
  EXPECT_EQ(describe(tuned.with(e4m3), 0), "E4M3, per tensor, amax to 448");
  const Recipe changed = edited(tuned, {}, e4m3, dataset);
  EXPECT_EQ(describe(changed, 0), "E4M3, per tensor, amax to 448");
  const Recipe back = withSetting(withScaleMoved(changed, dataset.tensors[0], 448, 1, dataset), {},
                                  settingFields().named("format"), "", dataset);
  EXPECT_EQ(back, Recipe{});
}

TEST_F(Recipes, WhatAPresetKeepsStaysInFp32BesideEveryRival) {
  dataset.tensors.push_back(floatTensor("fc.weight.grad", {1}, {1}));
  const Settings rival{.format = &formatNamed("e4m3"), .scaling = Scaling{Scaling::Kind::Channel}};
  EXPECT_EQ(describe(recipeNamed("hif8").with(rival), 3), "FP32, unscaled");
}

TEST_F(Recipes, OnlyOverridesOfAbsentSingleTensorsAreIdle) {
  Recipe recipe;
  for (const char* pattern : {"gone.weight", R"(gone\*)", "head.weight", "h.?", "h.[0-3]", "h.*"}) {
    recipe.overrides.push_back({.pattern = pattern});
  }
  const std::vector<Override> used(recipe.overrides.begin() + 2, recipe.overrides.end());
  EXPECT_EQ(withoutUnusedOverrides(recipe, dataset).overrides, used);
}

TEST_F(Recipes, FlagsGoOverEveryLayerWithoutHidingThem) {
  const Recipe tuned = withScaleMoved(recipeNamed("fp8"), dataset.tensors[0], 15, 2, dataset);
  for (const Settings& flags :
       {Settings{.format = &formatNamed("e4m3")}, Settings{.format = &formatNamed("hif8")},
        Settings{.target = 3}, Settings{.pow2 = true}}) {
    const Recipe flat = overruled(tuned, flags, dataset);
    EXPECT_EQ(std::ranges::count(flat.overrides, "*", &Override::pattern), 0);
    for (std::size_t tensor = 0; tensor < 3; ++tensor) {
      EXPECT_EQ(describe(flat, tensor), describe(tuned.with(flags), tensor));
    }
  }
}

TEST_F(Recipes, EverySettingSurvivesSavingAndLoading) {
  Recipe recipe = withRole(recipeNamed("fp8"), "é*", Role::Activation);
  recipe.name = "mine";
  for (const auto& [name, text] : std::map<std::string, std::string>{{"format", "e3m4b2"},
                                                                     {"scaling", "tile:2x64"},
                                                                     {"axis", "1..3"},
                                                                     {"target", "0.1"},
                                                                     {"pow2", "true"},
                                                                     {"clip", "percentile:99.5"},
                                                                     {"mx-rule", "ceil"},
                                                                     {"rounding", "hybrid-amct"},
                                                                     {"overflow", "ieee"},
                                                                     {"nan-to-zero", "false"},
                                                                     {"seed", "4294967295"}}) {
    settingFields().named(name).set(recipe.all, text);
  }
  recipe.overrides[0].settings.scale = 1.0F / 3;
  saveRecipe(recipe, folder / "r.json");
  EXPECT_EQ(loadRecipe(folder / "r.json"), recipe);
}

TEST_F(Recipes, MistakesInAFileAreNamed) {
  const auto loading = [&](const std::string& text) {
    writeWholeFile(folder / "r.json", text);
    return [this] { loadRecipe(folder / "r.json"); };
  };
  EXPECT_THAT(loading("{\n,"), refuses("r.json: has invalid JSON: parse error at line 2"));
  EXPECT_THAT(loading("{}"), refuses("is not a recipe"));
  EXPECT_THAT(loading(R"({"taper_recipe": 5})"), refuses("later version"));
  EXPECT_THAT(loading(R"({"taper_recipe": 1, "all": {"fromat": "e4m3"}})"),
              refuses("no setting 'fromat'"));
  EXPECT_THAT(loading(R"({"taper_recipe": 1, "all": {"target": -1}})"),
              refuses("a positive number"));
  EXPECT_THAT(loading(R"({"taper_recipe": 1, "overrides": [{}]})"), refuses("needs 'tensors'"));
}

TEST(Patterns, MatchAsTheShellsDo) {
  for (const char* pattern :
       {"*", "**", "***", "*b*", "*a.b*", "*a?b*", "*[ab]c*", "*b\\*", "*b"}) {
    for (const char* name : {"", "b", "a.b", "axb.c", "bc", "b*", "é.b"}) {
      EXPECT_EQ(matchesPattern(pattern, name), ::fnmatch(pattern, name, 0) == 0)
          << pattern << " on " << name;
    }
  }
}

TEST(RecipeForm, ShowsAndReplacesTheStepsOfSingleLayers) {
  Recipe recipe;
  recipe.overrides.push_back({.pattern = "fc.*", .steps = {RecipeStep(centringStep())}});
  const auto shown = [&recipe] {
    return recipeFormOf(recipe, {}, {}, RecipeUse::Inference).values.at("with");
  };
  EXPECT_EQ(shown(), "by layer");
  recipe = withFormChoice(recipe, {}, "with", "gptq", {});
  EXPECT_EQ(shown(), "gptq");
  EXPECT_EQ(recipe.stepsFor("fc.weight"), RecipeSteps{RecipeStep(gptqStep())});
}

}  // namespace
}  // namespace taper
