#include "engine/training/dumps.h"

#include <fmt/core.h>

#include "datasets/tensor_data.h"
#include "datasets/tensor_note.h"
#include "datasets/writers/write_tensors.h"
#include "engine/scaling/presets.h"
#include "engine/training/training.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {
namespace {

TrainRequest sampleRequest() {
  const TrainSettings settings{
      .layers = 2, .width = 64, .context = 32, .batch = 8, .warmup = 10, .validateEvery = 0};
  return {.settings = settings, .recipes = {recipeNamed("bf16")}};
}

}  // namespace

Dataset sampleDump(const Job& job) {
  constexpr std::size_t kSampleSteps = 100;
  Training training(sampleRequest(), cpuDevice(), job);
  while (training.step() < kSampleSteps) {
    training.advance(job);
  }
  Dataset dataset = training.dump(0);
  dataset.title = "Sample: a training step on synthetic text";
  return dataset;
}

void writeSampleSteps(const Path& folder, const Job& job) {
  constexpr std::size_t kLastStep = 300;
  std::filesystem::create_directory(folder);
  Training training(sampleRequest(), cpuDevice(), job);
  for (; training.step() <= kLastStep; training.advance(job)) {
    if (training.step() % 10 == 0) {
      saveDump(training.dump(0), folder / fmt::format("step-{:06}.safetensors", training.step()));
    }
  }
}

void saveDump(const Dataset& dump, const Path& path, const std::string& device) {
  std::vector<OutputTensor> outputs;
  outputs.reserve(dump.tensors.size());
  for (const Tensor& tensor : dump.tensors) {
    const auto produce = [&tensor](const ByteSink& sink) {
      std::vector<std::byte> scratch;
      sink(openTensor(tensor, {}).read({0, tensor.count()}, scratch));
    };
    TensorNote note{.role = tensor.role, .axes = tensor.axes, .step = tensor.step};
    note.trace = {.order = outputs.size(), .device = device};
    outputs.push_back({tensor.name, tensor.shape, tensor.type, noteText(note), produce});
  }
  writeTensors(path, outputs);
}

}  // namespace taper
