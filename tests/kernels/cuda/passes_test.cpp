#include <numeric>
#include <thread>

#include "datasets/open/synthetic.h"
#include "engine/quantize/quantize_pass.h"
#include "kernels/check/kernel_checks.h"
#include "tests/support/gpu_test.h"
#include "tests/support/test_data.h"

namespace taper {
namespace {

class GpuPasses : public testing::Test, public OnHarness {
protected:
  struct CaseOutcome {
    std::vector<std::byte> output;
    std::vector<std::uint32_t> scales;
    PassResult result;
  };

  static CaseOutcome pass(Device& on, const Tensor& tensor, const Settings& settings,
                          Measure measure, PassOutput output) {
    Workspace workspace({.tensors = {tensor}}, on);
    CaseOutcome outcome;
    const auto keepYield = [&](IndexRange, Bytes bytes) {
      outcome.output.insert(outcome.output.end(), bytes.begin(), bytes.end());
    };
    const auto keepScales = [&](const ScaleTable& table) {
      outcome.scales.insert(outcome.scales.end(), table.words.begin(), table.words.end());
    };
    outcome.result = quantizePass(workspace[0], resolve(settings, tensor, Role::Weight),
                                  {measure, output, keepYield}, keepScales, {});
    return outcome;
  }

  static Settings settingsOf(const std::map<std::string, std::string>& flags) {
    Settings settings;
    for (const auto& [name, text] : flags) {
      settingFields().named(name).set(settings, text);
    }
    return settings;
  }

  void expectAsOnCpu(const Tensor& tensor, const std::map<std::string, std::string>& flags) {
    SCOPED_TRACE(testing::PrintToString(flags));
    const Settings settings = settingsOf(flags);
    const CaseOutcome cpu = pass(cpuDevice(), tensor, settings, Measure::Errors, PassOutput::Codes);
    CaseOutcome gpu = pass(*device, tensor, settings, Measure::Errors, PassOutput::Codes);
    EXPECT_TRUE(gpu.output == cpu.output);
    EXPECT_TRUE(gpu.scales == cpu.scales);
    ErrorSums& sums = gpu.result.sums;
    EXPECT_NEAR(std::exchange(sums.signal, cpu.result.sums.signal) / cpu.result.sums.signal, 1,
                1e-13);
    EXPECT_NEAR(std::exchange(sums.noise, cpu.result.sums.noise), cpu.result.sums.noise,
                1e-13 * cpu.result.sums.noise);
    EXPECT_EQ(sums, cpu.result.sums);
    EXPECT_EQ(gpu.result.worst.index, cpu.result.worst.index);
  }

  std::unique_ptr<Device> device = makeGpuDevice(gpu(), {.slabValues = 1001});
};

TEST_F(GpuPasses, PassTheirFullChecks) {
  for (const Kernel kernel : kPassKernels) {
    EXPECT_EQ(checkGpuKernel(gpu(), {}, kernel, Depth::Full), "") << nameOf(kernel);
  }
}

TEST_F(GpuPasses, GiveTheCpusCodesInEveryFormatScalingAndRounding) {
  std::vector<float> values = normalValues(2 * 19 * 70, 0.02, 1);
  std::ranges::copy(std::array{kNan, kInfinity, -kInfinity, -0.0F, 3.0F, 1e-30F}, &values[99]);
  const Tensor tensor = floatTensor("x", {2, 19, 70}, values);
  for (const Format& format : builtInFormats()) {
    for (const char* rounding : {"even", "away", "zero", "stochastic"}) {
      for (const char* axis : {"-1", "1"}) {
        expectAsOnCpu(tensor, {{"format", format.name}, {"rounding", rounding}, {"axis", axis}});
      }
    }
  }
  for (const char* scaling : {"none", "channel", "block:32", "tile:8x16"}) {
    for (const char* rounding : {"away", "stochastic", "hybrid", "hybrid-amct"}) {
      for (const char* axis : {"-1", "0", "1"}) {
        expectAsOnCpu(tensor, {{"scaling", scaling}, {"rounding", rounding}, {"axis", axis}});
      }
    }
  }
  expectAsOnCpu(tensor, {{"format", "e3m4"}, {"clip", "percentile:99"}, {"scaling", "channel"}});
}

TEST_F(GpuPasses, EncodeEverySixteenBitValueAsTheCpuDoes) {
  std::vector<std::uint16_t> patterns(1U << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  device = makeGpuDevice(gpu(), {});
  for (const char* type : {"bf16", "fp16"}) {
    const Tensor tensor{.shape = {patterns.size()},
                        .type = ElementType::holding(formatNamed(type)),
                        .open = [bytes = bytesInMemory(patterns)](const Job&) { return bytes; }};
    for (const auto& [format, rounding] : {std::pair("hif8", "away"),
                                           {"hif8", "hybrid"},
                                           {"e4m3", "even"},
                                           {"e5m2", "even"},
                                           {"bf16", "zero"}}) {
      const Settings settings = settingsOf(
          {{"format", format}, {"rounding", rounding}, {"scaling", "none"}, {"overflow", "ieee"}});
      EXPECT_TRUE(pass(*device, tensor, settings, Measure::Nothing, PassOutput::Codes).output ==
                  pass(cpuDevice(), tensor, settings, Measure::Nothing, PassOutput::Codes).output)
          << type << " to " << format << " " << rounding;
    }
  }
}

TEST_F(GpuPasses, TakeAnyNumberOfValues) {
  for (const std::size_t count : {0, 1, 3, 4, 31, 33, 1001, 1002, 2002, 2003}) {
    const std::vector<float> values = normalValues(count, 1, 2);
    const ValueSource source = ValueSource::of<float>(values);
    EXPECT_EQ(device->sketch(source, {}), cpuDevice().sketch(source, {})) << count;
    EXPECT_EQ(device->range(source, {}), cpuDevice().range(source, {})) << count;
    const Tensor tensor = floatTensor("x", {count}, values);
    EXPECT_EQ(pass(*device, tensor, {}, Measure::Nothing, PassOutput::Codes).output,
              pass(cpuDevice(), tensor, {}, Measure::Nothing, PassOutput::Codes).output);
  }
}

/// One value throughout, without the memory for it.
ValueSource constantSource(std::size_t count, float value) {
  return {.count = count, .read = [value](IndexRange range, std::vector<std::byte>& scratch) {
            const std::span<float> values = roomIn<float>(scratch, range.size());
            std::ranges::fill(values, value);
            return std::as_bytes(values);
          }};
}

TEST_F(GpuPasses, FindTilesPastTwoToThe32) {
  const TileGrid grid{3, 70'001, 65'537, 1, 32};
  const ValueSource source = constantSource(grid.valueCount(), 0.3F);
  const IndexRange part{grid.valueCount() - 70'000, grid.valueCount() - 64'000};
  ScaleTable scales{.grid = grid, .firstTile = grid.tilesOver(part).begin};
  for (std::size_t tile = 0; tile < grid.tilesOver(part).size(); ++tile) {
    scales.words.push_back(bitsOf(1 + static_cast<float>(tile)));
  }
  const Codec codec(formatNamed("hif8"), {.mode = Rounding::Stochastic});
  const auto noiseOn = [&](Device& on) {
    return on.quantize(source, part, codec, scales, {}, {}).sums.noise;
  };
  EXPECT_NEAR(noiseOn(*device) / noiseOn(cpuDevice()), 1, 1e-12);
  EXPECT_EQ(device->tileMaxima(source, part, grid, {}),
            cpuDevice().tileMaxima(source, part, grid, {}));
}

TEST_F(GpuPasses, CountMoreEqualValuesThanACounterHoldsInMemoryThatDoesNotGrow) {
  const ValueSource source = constantSource((std::size_t{1} << 24) + 5, floatFromBits(0x3F80FFFF));
  device = makeGpuDevice(gpu(), {});
  EXPECT_EQ(device->sketch(source, {}), cpuDevice().sketch(source, {}));
  EXPECT_LT(harness::allocatedBytes(), 20'000'000);
}

TEST_F(GpuPasses, CarryOnAfterOneIsCancelledOrCannotRead) {
  const std::vector<float> values = normalValues(9000, 1, 3);
  const ValueSource source = ValueSource::of<float>(values);
  std::stop_source stop;
  EXPECT_THROW(device->sketch(source, {stop.get_token(), [&](double) { stop.request_stop(); }}),
               Cancelled);
  ValueSource truncated = source;
  truncated.read = [&](IndexRange range, std::vector<std::byte>& scratch) {
    return range.end < 5000 ? source.read(range, scratch) : throw InputError("cut short");
  };
  EXPECT_THAT([&] { device->sketch(truncated, {}); }, refuses("cut short"));
  EXPECT_EQ(device->sketch(source, {}), cpuDevice().sketch(source, {}));
}

TEST(GpuThreads, SeveralShareTheSecondCard) {
  const OnHarness machine({.cards = {{}, {}}});
  const auto device = makeGpuDevice(surveyGpus().gpus[1], {.slabValues = 500});
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (unsigned seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&device, seed] {
      const std::vector<float> values = normalValues(3000, 1, seed);
      const ValueSource source = ValueSource::of<float>(values);
      for (int round = 0; round < 3; ++round) {
        EXPECT_EQ(device->sketch(source, {}), cpuDevice().sketch(source, {}));
      }
    });
  }
}

}  // namespace
}  // namespace taper
