#include "kernels/device_choice.h"

#include <algorithm>

#include "kernels/check/checked_gpu.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {
namespace {

constexpr std::string_view kNumbered = "cuda:";

ChosenDevice chosenGpu(const GpuInfo& gpu) {
  const std::shared_ptr<Device> device = makeCheckedGpu(gpu, cpuDevice());
  return {gpu.id(), device, device->warnings()};
}

}  // namespace

bool isDeviceName(std::string_view name) {
  const bool numbered = name.starts_with(kNumbered) && name != kNumbered &&
                        name.find_first_not_of("0123456789", kNumbered.size()) == name.npos;
  return numbered || name == "auto" || name == "cpu" || name == "cuda";
}

GpuInfo gpuNamed(const GpuSurvey& survey, std::string_view name) {
  if (!name.starts_with(kNumbered) || survey.gpus.empty()) {
    return survey.usable().front();
  }
  const auto gpu = std::ranges::find(survey.gpus, name, &GpuInfo::id);
  if (gpu == survey.gpus.end()) {
    throw DeviceError("there is no GPU " + std::string(name) + "; the last is " +
                      survey.gpus.back().id());
  }
  if (!gpu->whyUnusable.empty()) {
    throw DeviceError(gpu->whyUnusable);
  }
  return *gpu;
}

ChosenDevice chosenCpu() {
  return {"cpu", {std::shared_ptr<void>(), &cpuDevice()}};
}

ChosenDevice chooseDevice(std::string_view name) {
  if (name == "cpu") {
    return chosenCpu();
  }
  const GpuSurvey survey = surveyGpus();
  if (name != "auto") {
    return chosenGpu(gpuNamed(survey, name));
  }
  ChosenDevice cpu = chosenCpu();
  try {
    // With no driver, or with its GPUs hidden, nobody expects one.
    return survey.expectsGpu ? chosenGpu(gpuNamed(survey, name)) : cpu;
  } catch (const DeviceError& error) {
    cpu.notices.push_back(std::string("The CPU is used, since ") + error.what() + ".");
    return cpu;
  }
}

}  // namespace taper
