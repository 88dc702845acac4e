#include <cmath>

#include "datasets/open/synthetic.h"
#include "engine/analysis/heat_map.h"
#include "engine/analysis/model_analysis.h"
#include "engine/analysis/tensor_detail.h"
#include "kernels/base/parallel.h"
#include "tests/support/test_data.h"

namespace taper {
namespace {

Settings settings(std::initializer_list<std::pair<const char*, const char*>> entries) {
  Settings result;
  for (const auto& [name, text] : entries) {
    settingFields().named(name).set(result, text);
  }
  return result;
}

/// In a workspace of its own, so that nothing is remembered.
Analysis analysisOf(const Tensor& tensor, const Settings& chosen, Effort effort = Effort::Exact) {
  Workspace workspace({.tensors = {tensor}});
  return analyze(workspace[0], resolve(chosen, tensor, Role::Weight), effort, {});
}

Tensor normalTensor(const Shape& shape, double sigma) {
  return floatTensor("w", shape, normalValues(Tensor{.shape = shape}.count(), sigma, 5));
}

TEST(Analysis, NormalValuesHaveTheKnownSqnr) {
  const std::vector<Settings> columns{
      settings({{"scaling", "none"}}), {},
      settings({{"target", "32768"}}), settings({{"format", "e4m3"}, {"scaling", "none"}}),
      settings({{"format", "e4m3"}}),  settings({{"format", "e5m2"}})};
  const std::map<double, std::vector<double>> rows{{0.02, {25.4, 31.6, 19.7, 29.6, 31.5, 25.6}},
                                                   {1e-5, {14.1, 31.6, 19.7, 0.0, 31.5, 25.6}}};
  for (const auto& [sigma, wanted] : rows) {
    const Tensor tensor = normalTensor({1U << 20}, sigma);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      EXPECT_NEAR(analysisOf(tensor, columns[i]).errors.sqnrDb(), wanted[i], 0.15)
          << sigma << " " << i;
    }
  }
}

TEST(Analysis, ScalesDerivedDuringThePassGiveTheSameBitsAsATableOfThem) {
  std::vector<float> values = normalValues(700 * 192, 0.02, 5);
  values[5] = kNan;
  values[70'000] = -kInfinity;
  values[90'000] = -3;
  const Tensor tensor = floatTensor("w", {700, 192}, values);
  for (const char* format : {"mxfp8", "mxfp4", "nvfp4", "hif4"}) {
    const Quantization quantization = resolve(settings({{"format", format}}), tensor, Role::Weight);
    Workspace workspace({.tensors = {tensor}});
    const Analysis derived = analyze(workspace[0], quantization, Effort::Exact, {});
    // The distributions include the scales, so they need a table.
    Distributions distributions;
    Workspace other({.tensors = {tensor}});
    const Analysis tabled = analyze(other[0], quantization, Effort::Exact, {}, distributions);
    EXPECT_EQ(derived.errors, tabled.errors) << format;
    EXPECT_EQ(derived.amax, 3) << format;
  }
}

TEST(Analysis, TheSketchIsCloseForFloat32AndSaysThatItIsAnEstimate) {
  const Tensor tensor = normalTensor({1U << 20}, 0.02);
  for (const char* format : {"hif8", "e4m3", "e5m2", "int8", "int4"}) {
    for (const char* pow2 : {"true", "false"}) {
      const Settings chosen = settings({{"format", format}, {"pow2", pow2}});
      const Analysis estimate = analysisOf(tensor, chosen, Effort::Instant);
      EXPECT_FALSE(estimate.exact);
      EXPECT_NEAR(estimate.errors.sqnrDb(), analysisOf(tensor, chosen).errors.sqnrDb(),
                  std::string_view(format) == "int8" ? 0.1 : 0.02)
          << format;
    }
  }
}

TEST(Analysis, TheSketchIsExactForSixteenBitValues) {
  std::vector<float> values = normalValues(100'000, 1, 6);
  for (float& value : values) {
    value = floatFromBits(bitsOf(value) & 0xFFFF0000);
  }
  values[7] = kNan;
  const Tensor tensor = floatTensor("w", {values.size()}, values);
  const Settings chosen = settings({{"format", "e4m3"}, {"clip", "percentile:99"}});
  const Analysis quick = analysisOf(tensor, chosen, Effort::Instant);
  ErrorSums wanted = analysisOf(tensor, chosen).errors;
  EXPECT_TRUE(quick.exact);
  EXPECT_GT(wanted.overflow, 0);
  EXPECT_NEAR(quick.errors.noise, wanted.noise, 1e-12 * wanted.noise);
  wanted.noise = quick.errors.noise;
  wanted.signal = quick.errors.signal;
  EXPECT_EQ(quick.errors, wanted);
}

TEST(Analysis, ASampleEstimatesWhatTheSketchCannot) {
  const Tensor tensor = normalTensor({700, 900}, 0.02);
  for (const Settings& chosen :
       {settings({{"format", "bf16"}}), settings({{"format", "nvfp4"}}),
        settings({{"rounding", "stochastic"}}),
        settings({{"format", "int8"}, {"scaling", "channel"}, {"axis", "0"}})}) {
    const Analysis estimate = analysisOf(tensor, chosen, Effort::Instant);
    EXPECT_FALSE(estimate.exact);
    EXPECT_NEAR(estimate.errors.sqnrDb(), analysisOf(tensor, chosen).errors.sqnrDb(), 0.4);
  }
}

TEST(Analysis, ThreadsDoNotChangeABit) {
  const Tensor tensor = normalTensor({1000, 777}, 3);
  const Settings chosen = settings({{"rounding", "stochastic"}, {"scaling", "tile:7x50"}});
  setThreadCount(1);
  const ErrorSums alone = analysisOf(tensor, chosen).errors;
  setThreadCount(5);
  EXPECT_EQ(analysisOf(tensor, chosen).errors, alone);
  setThreadCount(0);
}

TEST(Analysis, TheBestScaleBeatsEveryScaleOnAGrid) {
  std::vector<float> values = normalValues(200'000, 0.02, 7);
  values[3] = 9;
  const Tensor tensor = floatTensor("w", {values.size()}, values);
  for (const char* format : {"hif8", "int4"}) {
    const double best =
        analysisOf(tensor, settings({{"format", format}, {"clip", "mse"}})).errors.sqnrDb();
    for (int step = -8; step < 40; ++step) {
      const Settings byHand{.format = &formatNamed(format),
                            .scale = std::exp2(static_cast<float>(step) / 3)};
      EXPECT_GT(best + 0.1, analysisOf(tensor, byHand).errors.sqnrDb()) << format << " " << step;
    }
  }
}

TEST(ModelAnalysis, RanksWorstFirstAndSurvivesAnUnreadableTensor) {
  Tensor broken = normalTensor({4}, 1);
  broken.open = [](const Job&) -> SharedBytes { throw InputError("the disk is gone"); };
  Workspace workspace(
      {.tensors = {floatTensor("zeros", {2}, {0, 0}), floatTensor("fine", {2}, {15, 1.01F}), broken,
                   floatTensor("poor", {2}, {15, 8.4F})}});
  const ModelAnalysis model = analyzeModel(workspace, {{Recipe{}}, {0, 1, 2, 3}}, {});
  EXPECT_THAT(model.ranking, testing::ElementsAre(3, 1, 0));
  EXPECT_EQ(model.rows[2].failure, "the disk is gone");
  EXPECT_NEAR(model.variants[0].errors.noise, 0.4 * 0.4 + 0.01 * 0.01, 1e-6);
  EXPECT_EQ(model.variants[0].bytes, 3 * (2 + 4));
}

TEST(ModelAnalysis, MasksDoNotFlatterTheMean) {
  Workspace workspace({.tensors = {floatTensor("mask", {999}, std::vector<float>(999, 1)),
                                   floatTensor("w", {2}, {15, 8.5})}});
  EXPECT_NEAR(analyzeModel(workspace, {{Recipe{}}, {0, 1}}, {}).variants[0].meanDb, 30.752, 1e-3);
}

TEST(Detail, StopsCleanlyWhenCancelled) {
  Workspace workspace({.tensors = {normalTensor({300, 300}, 1)}});
  workspace[0].scan({});
  const std::stop_source stop;
  stop.request_stop();
  EXPECT_THROW(detailOf(workspace, 0, {Recipe{}}, Effort::Instant, {stop.get_token()}), Cancelled);
}

TEST(ScanStore, ScansBeyondItsBudgetComeBackFromDisk) {
  ScanStore store(0);
  std::vector<Sketch> sketches;
  for (std::size_t index = 0; index < 3; ++index) {
    const auto scan = std::make_shared<Scan>(
        scanTensor(openTensor(normalTensor({1000 * index}, 1), {}), cpuDevice(), {}));
    sketches.push_back(scan->sketch());
    store.put(index, scan);
    EXPECT_EQ(scan.use_count(), index == 0 ? 2 : 1);
  }
  EXPECT_EQ(store.get(2)->sketch(), sketches[2]);
  EXPECT_EQ(store.get(1)->sketch(), sketches[1]);
  EXPECT_EQ(store.get(3), nullptr);
}

TEST(HeatMap, ShrinkingKeepsEveryOutlier) {
  std::vector<float> values(1000 * 600, 1);
  values[999 * 600 + 4] = -50;
  values[5] = kNan;
  Workspace workspace({.tensors = {floatTensor("w", {1000, 600}, values)}});
  const HeatMap map = heatMapOf(workspace, 0, {.slice = Slice::through({1000, 600})}, {});
  ASSERT_EQ(map.cells.size(), 250 * 200);
  EXPECT_EQ(map.cells[249 * 200 + 1], -50);
  EXPECT_TRUE(std::isnan(map.cells[1]));
  EXPECT_EQ(std::ranges::count(map.cells, 1.0F), 250 * 200 - 2);
}

TEST(HeatMap, SlicesAlongAnyAxesAndFindsTheWorstElement) {
  std::vector<float> values(2 * 3 * 4);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(i % 16);
  }
  values[1 * 12 + 2 * 4 + 1] = 8.25;
  Workspace workspace({.tensors = {floatTensor("w", {2, 3, 4}, values)}});
  const Tensor& tensor = workspace[0].tensor();
  HeatMapRequest request{Recipe{}.quantizationFor(tensor), Slice::parse(":,1:,1", tensor)};
  EXPECT_THAT(heatMapOf(workspace, 0, request, {}).cells, testing::ElementsAre(5, 9, 1, 8.25));
  std::swap(request.slice.rowAxis, request.slice.columnAxis);
  std::swap(request.slice.rows, request.slice.columns);
  request.showsErrors = true;
  EXPECT_THAT(heatMapOf(workspace, 0, request, {}).cells, testing::ElementsAre(0, 0, 0, -0.25));
  EXPECT_EQ(detailOf(workspace, 0, {Recipe{}}, Effort::Exact, {}).worstIndices(), (Shape{1, 2, 1}));
  EXPECT_THAT([&] { Slice::parse("2,:,:", tensor); }, refuses("does not fit"));
}

}  // namespace
}  // namespace taper
