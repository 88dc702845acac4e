#include <QTreeView>

#include "datasets/open/open_dataset.h"
#include "tests/support/window_test.h"

namespace taper {
namespace {

const Path kAwq = Path(TAPER_FIXTURES) / "layouts" / "awq";

TEST_F(WindowTest, AQuantizedCheckpointShowsItsSchemeAndOnRequestItsCodes) {
  drop(kAwq);
  settle();
  EXPECT_FALSE(find<QTreeView>("Tensors")->isColumnHidden(2));
  EXPECT_EQ(treeRow("fc.weight").siblingAtColumn(2).data().toString(), "int4 · 4.62");
  EXPECT_TRUE(treeRow("fc.weight").data(Qt::ToolTipRole).toString().contains("AWQ"));

  trigger("Show codes and scales as stored");
  settle();
  EXPECT_EQ(treeRow("qweight").siblingAtColumn(1).data().toString(), "96×4");
  EXPECT_TRUE(find<QTreeView>("Tensors")->isColumnHidden(2));
}

TEST_F(WindowTest, AnOriginalAgainstItsQuantizedFormOpensOnWhatEachLayerLost) {
  // With each value 1% larger, the stored ones are 1/101 off, which is 40.09 dB.
  std::vector<float> values = floatsOf(openDataset({{kAwq}}, {}).tensors.at(0), {});
  std::ranges::for_each(values, [](float& value) { value *= 1.01F; });
  writeFile(model, {floatTensor("fc.weight", {32, 96}, values)});
  goTo("Compare");
  settle();
  drop(model);
  drop(kAwq);
  settle();
  auto* view = find<ChartView>("Cost by layer");
  EXPECT_TRUE(view->isVisible());
  EXPECT_NEAR(view->chart().series.at(0).points.at(0).y, 40.09, 0.01);
  EXPECT_EQ(view->chart().series.at(1).name, "HiF8 instead");
}

}  // namespace
}  // namespace taper
