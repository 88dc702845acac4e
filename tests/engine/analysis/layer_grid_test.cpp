#include "engine/analysis/layer_grid.h"

#include <gmock/gmock.h>

namespace taper {
namespace {

using testing::ElementsAre;

TEST(LayerGrid, HasAColumnForEachLayerAndFoldsItsExperts) {
  const std::vector<std::string> names{"m.layers.0.mlp.up", "m.layers.1.mlp.experts.0.up",
                                       "m.layers.1.mlp.experts.1.up.weight", "lm_head"};
  const LayerGrid grid(names);
  EXPECT_EQ(grid.width(), 2);
  EXPECT_THAT(grid.chartOf("", std::vector<float>(grid.size())).y.categories,
              ElementsAre("mlp.up", "mlp.experts.*.up", "lm_head"));
  EXPECT_THAT(grid.membersOf(3), ElementsAre(1, 2));
  EXPECT_EQ(grid.nameOf(3), "m.layers.1.mlp.experts.*.up (all 2)");
  EXPECT_EQ(grid.nameOf(1), "");
  EXPECT_EQ(grid.nameOf(5), "lm_head");
}

TEST(LayerGrid, GivesEachBlockOfAStageItsOwnColumn) {
  const std::vector<std::string> names{"stages.0.layers.0.conv", "stages.0.layers.1.conv",
                                       "stages.1.layers.0.conv"};
  EXPECT_EQ(LayerGrid(names).width(), 3);
  EXPECT_EQ(LayerGrid(names).size(), 3);
  EXPECT_EQ(LayerGrid(names).chartOf("", {1, 1, 1}).x.title, "Layers, counted in their order");
}

TEST(LayerGrid, LeavesOutNoNameHoweverManyKindsThereAre) {
  std::vector<std::string> names(100);
  for (std::size_t index = 0; index < names.size(); ++index) {
    names[index] = "tensor" + std::to_string(index);
  }
  const LayerGrid grid(names);
  EXPECT_EQ(grid.size(), 24);
  EXPECT_EQ(grid.nameOf(23), "others (all 77)");
}

}  // namespace
}  // namespace taper
