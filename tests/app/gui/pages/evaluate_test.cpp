#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>
#include <QTabWidget>
#include <QTextEdit>

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "engine/evaluation/evaluation.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/cpu/cpu_device.h"
#include "tests/support/window_test.h"
#include "widgets/model/damage_view.h"

namespace taper {
namespace {

using testing::HasSubstr;

const Path kTinyModels = Path(TAPER_FIXTURES) / "models";

class EvaluateWindow : public WindowTest {
protected:
  EvaluateWindow() {
    goTo("Evaluate");
    settle();
    drop(kTinyModels / "gpt2");
    drop(kTinyModels / "ids.npy");
  }

  void run(const QString& button) {
    click(button);
    settle();
  }
};

TEST_F(EvaluateWindow, EvaluatingShowsTransformersPerplexityAndAPointForEachRecipe) {
  type("Model Context", "12");
  type("Model Windows", "1000");
  run("Evaluate");
  const nlohmann::json expected = readJsonFile(kTinyModels / "expected.json");
  EXPECT_NEAR(std::stod(cell("Quality figures", "fp32", "Perplexity")), expected["gpt2"]["12"],
              0.01);
  EXPECT_EQ(cell("Quality figures", "mxfp8", "Bits"), "8.42");
  EXPECT_EQ(find<ChartView>("Divergence against size")->chart().series.size(), 4);
  type("Model Context", "8");
  EXPECT_THAT(label("Quality caption"), HasSubstr("For earlier choices"));
}

TEST_F(EvaluateWindow, AClickOnALayerOpensItsInputUnderTheRecipeThatRankedIt) {
  auto* recipes = find<QListWidget>("Quality recipes");
  recipes->setCurrentItem(recipes->findItems("int8", Qt::MatchExactly).at(0));
  run("Rank layers");
  recipes->setCurrentItem(recipes->findItems("hif8", Qt::MatchExactly).at(0));
  auto* view = find<ChartView>("Every layer");
  const Point point = view->chart().series.at(1).points.at(2);
  QTest::mouseClick(view, Qt::LeftButton, {}, view->positionOf(point.x, point.y));
  settle();
  EXPECT_EQ(page(), "Tensors");
  EXPECT_EQ(window.explorer().document().workspace->size(), 4);
  EXPECT_THAT(find<ChartView>("Heat map")->chart().subtitle,
              HasSubstr("transformer.h.0.mlp.c_fc.input"));
  const Tensor& input =
      (*window.explorer().document().workspace)[*window.explorer().selected()].tensor();
  EXPECT_EQ(window.explorer().study().recipe.quantizationFor(input).format->name, "int8");
}

TEST_F(EvaluateWindow, TheExplorerRanksAModelsOperandsAndTheRestOnRequest) {
  goTo("Tensors");
  drop(kTinyModels / "gpt2");
  settle();
  const auto ranked = [this] {
    return find<ChartView>("Every tensor")->chart().series.at(0).points.size();
  };
  find<QTabWidget>("Model charts")->setCurrentWidget(find<ChartView>("Every tensor"));
  settle();
  EXPECT_EQ(ranked(), 8);
  run("All tensors");
  EXPECT_GT(ranked(), 8);
}

TEST_F(EvaluateWindow, TheTunedRecipeIsSelectedAndSaved) {
  type("Model Budget (%)", "50");
  run("Tune");
  const QString name = find<QListWidget>("Quality recipes")->currentItem()->text();
  EXPECT_THAT(label("Verdict"), HasSubstr("within 50% and a KL of 0.5 is " + name.toStdString()));
  willPick(folder / "tuned.json");
  trigger("The recipe…");
  settle();
  willPick(folder / "small");
  run("Export…");
  find<QComboBox>("Export target")->setCurrentIndex(0);
  EXPECT_THAT(label("Export verdict"), HasSubstr("compressed-tensors cannot run"));
  EXPECT_FALSE(find<QPushButton>("Choose a folder…")->isEnabled());
  find<QComboBox>("Export target")->setCurrentText("taper");
  run("Choose a folder…");
  EXPECT_EQ(loadRecipe(folder / "tuned.json").name, name.toStdString());
  EXPECT_EQ(openPretrained(folder / "small", {}, {}).recipe->overrides,
            loadRecipe(folder / "tuned.json").overrides);
}

TEST_F(EvaluateWindow, TunedResultsFitALaptopsScreen) {
  type("Model Bits", "12");
  run("Tune");
  EXPECT_LE(window.minimumSizeHint().height(), 720);
}

TEST_F(EvaluateWindow, ARefusedOrCancelledRunKeepsTheResults) {
  run("Evaluate");
  const std::string before = cell("Quality figures", "hif8", "KL");
  click("Tune");
  run("Cancel model");
  drop(kTinyModels / "waves.csv");
  run("Evaluate");
  EXPECT_THAT(message(), HasSubstr("tokenizer.json"));
  EXPECT_EQ(cell("Quality figures", "hif8", "KL"), before);

  drop(kTinyModels / "mixer");
  run("Evaluate");
  EXPECT_EQ(find<ChartView>("Forecast")->chart().title, "Forecast of slow");
}

TEST_F(EvaluateWindow, EachTokenIsTintedByItsDivergenceAndNamesBothChoices) {
  run("Evaluate");
  choose("Damage recipe", "fp8");
  EXPECT_THAT(label("Damage summary"), HasSubstr("Under fp8"));
  QTextCursor cursor(find<QTextEdit>("Scored text")->document());
  std::set<QRgb> tints;
  while (cursor.movePosition(QTextCursor::NextCharacter)) {
    EXPECT_THAT(cursor.charFormat().toolTip().toStdString(),
                AllOf(HasSubstr("FP32 chose"), HasSubstr("fp8 chose")));
    tints.insert(cursor.charFormat().background().color().rgb());
  }
  EXPECT_GT(tints.size(), 2);
}

TEST_F(EvaluateWindow, AClassifiersChangedAnswersAreListedWithTheirImages) {
  const Path families = Path(TAPER_FIXTURES) / "families";
  LoadedModel vit({families / "vit", families / "images.npz"}, cpuDevice(), {});
  const ModelResults results =
      evaluate(vit, {recipeWithChoices("int8,scale=1000,mode=pure")}, {}, {});
  DamageView view;
  view.show();
  view.setResults(std::make_shared<const ModelResults>(results));
  const auto* list = view.findChild<QListWidget*>("Changed answers");
  ASSERT_GT(list->count(), 0);
  EXPECT_EQ(list->count(), std::lround(6 * (1 - results.scores[1].quality.agreement)));
  EXPECT_FALSE(list->item(0)->icon().isNull());
}

TEST_F(EvaluateWindow, SavedResultsOpenFromAnyPage) {
  goTo("Tensors");
  drop(Path(TAPER_FIXTURES) / "v1" / "evaluation.json");
  settle();
  EXPECT_TRUE(find<QLabel>("Quality caption")->isVisible());
  EXPECT_EQ(label("Quality caption"), "gpt2 on ids.npy, 2 windows of 12 tokens");
  EXPECT_EQ(find<ChartView>("Every layer")->chart().series.at(1).points.size(), 9);
}

TEST_F(EvaluateWindow, SavedResultsInTheModelsFieldOpenToo) {
  find<QLineEdit>("Model folder")->setText(qtPath(Path(TAPER_FIXTURES) / "v1" / "evaluation.json"));
  run("Evaluate");
  EXPECT_EQ(label("Quality caption"), "gpt2 on ids.npy, 2 windows of 12 tokens");
}

TEST_F(EvaluateWindow, FineTuningCarriesOnOnTheTrainPage) {
  click("Fine-tune");
  type("Train Context", "12");
  type("Train LoRA rank", "2");
  run("Train");
  EXPECT_THAT(label("Train caption"),
              AllOf(HasSubstr("Step 100 of 100"), HasSubstr("gpt2 with LoRA")));
  willPick(folder / "tuned");
  trigger("Save the fine-tuned model…");
  settle();
  EXPECT_EQ(openPretrained(folder / "tuned", {}, {}).family, "GPT-2");
}

}  // namespace
}  // namespace taper
