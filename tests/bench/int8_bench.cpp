// Times Taper's fused INT8 block beside oneDNN's three INT8 products, in turns.
//
//   taper_int8_bench WIDTH HIDDEN TOKENS ROUNDS
//
// oneDNN has its fastest case: unsigned inputs that are quantized already, prepacked weights, and
// no activation between the products. It prints both median times in milliseconds, as JSON.

#include <algorithm>
#include <cstdio>
#include <random>
#include <string>

#include "kernels/check/ffn_cases.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/cpu/onednn.h"
#include "kernels/device/timed_work.h"

namespace taper {
namespace {

class Int8Matmul {
public:
  Int8Matmul(const CodedMatrix& matrix, std::size_t tokens) {
    using Tag = dnnl::memory::format_tag;
    using Type = dnnl::memory::data_type;
    const auto rows = static_cast<dnnl::memory::dim>(tokens);
    const auto inputs = static_cast<dnnl::memory::dim>(matrix.inputs);
    const auto outputs = static_cast<dnnl::memory::dim>(matrix.outputs);
    const auto plan =
        matmulPlan({{rows, inputs}, Type::u8, Tag::ab}, {{inputs, outputs}, Type::s8, Tag::any}, {},
                   {{rows, outputs}, Type::s32, Tag::ab}, {});
    product_ = dnnl::matmul(plan);
    implementation_ = plan.impl_info_str();

    dnnl::memory plain = viewOf({{inputs, outputs}, Type::s8, Tag::ba}, matrix.codes.data());
    dnnl::memory packed(plan.weights_desc(), cpuEngine());
    dnnl::reorder(plain, packed).execute(stream_, plain, packed);
    const dnnl::memory input(plan.src_desc(), cpuEngine());
    std::generate_n(static_cast<std::uint8_t*>(input.get_data_handle()), tokens * matrix.inputs,
                    std::mt19937());
    arguments_ = {{DNNL_ARG_SRC, input},
                  {DNNL_ARG_WEIGHTS, packed},
                  {DNNL_ARG_DST, {plan.dst_desc(), cpuEngine()}}};
  }

  void run() {
    product_.execute(stream_, arguments_);
    stream_.wait();
  }

  const std::string& implementation() const { return implementation_; }

private:
  dnnl::stream stream_{cpuEngine()};
  dnnl::matmul product_;
  std::string implementation_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

void compare(std::size_t width, std::size_t hidden, std::size_t tokens, int rounds) {
  FfnCases cases;
  const CodedBlock block = cases.blockIn("int8", width, hidden);
  const std::unique_ptr<Ffn> fused = codedCpuFfn(block, {}, {});
  std::array peers{Int8Matmul(block.layers.gate->weights, tokens),
                   Int8Matmul(block.layers.up.weights, tokens),
                   Int8Matmul(block.layers.down.weights, tokens)};
  const std::vector<float> input = cases.normal(tokens * width);
  std::vector<float> output(input.size());
  const std::vector<Timing> timings =
      timeInTurn({stopwatchWork({}, [&] { fused->run(input, output, {}); }),
                  stopwatchWork({}, [&peers] { std::ranges::for_each(peers, &Int8Matmul::run); })},
                 rounds, {});
  std::printf(R"({"taper_ms": %f, "onednn_ms": %f, "onednn": "%s, %s"})"
              "\n",
              timings[0].medianMs, timings[1].medianMs, oneDnnName().c_str(),
              peers[0].implementation().c_str());
}

}  // namespace
}  // namespace taper

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv, argv + argc);
    taper::compare(std::stoul(words.at(1)), std::stoul(words.at(2)), std::stoul(words.at(3)),
                   std::stoi(words.at(4)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "taper_int8_bench WIDTH HIDDEN TOKENS ROUNDS: %s\n", error.what());
    return 2;
  }
}
