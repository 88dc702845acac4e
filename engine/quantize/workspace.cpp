#include "engine/quantize/workspace.h"

#include <algorithm>
#include <numeric>

#include "datasets/io/natural_order.h"
#include "engine/quantize/sampling.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

constexpr std::size_t kOpenTensors = 2;
constexpr std::size_t kKeptSamples = 1024;  ///< 128 MB of float32.
constexpr std::size_t kRememberedAnalyses = 48;

/// Returns the time that a tensor takes, in values. Even the smallest takes some.
double workOn(const Tensor& tensor) {
  return static_cast<double>(tensor.count() + kChunk);
}

}  // namespace

Workspace::Workspace(Dataset dataset, Device& device)
    : dataset_(std::move(dataset)), device_(&device), knowledge_(size()) {}

std::optional<std::size_t> Workspace::find(const std::string& name) const {
  const auto found = std::ranges::find(dataset_.tensors, name, &Tensor::name);
  if (found == dataset_.tensors.end()) {
    return std::nullopt;
  }
  return found - dataset_.tensors.begin();
}

const std::vector<std::size_t>& Workspace::byName() const {
  std::call_once(sorted_, [this] {
    byName_.resize(size());
    std::iota(byName_.begin(), byName_.end(), 0);
    std::ranges::sort(byName_, naturalLess, [this](std::size_t index) -> std::string_view {
      return dataset_.tensors[index].name;
    });
  });
  return byName_;
}

const Tensor& TensorHandle::tensor() const {
  return workspace_->dataset_.tensors[index_];
}

TensorData TensorHandle::data(const Job& job) const {
  auto& opened = workspace_->opened_;
  std::unique_lock lock(workspace_->mutex_);
  for (const auto& [index, data] : opened) {
    if (index == index_) {
      return data;
    }
  }
  lock.unlock();
  TensorData data = openTensor(tensor(), job.quiet());
  lock.lock();
  opened.emplace_front(index_, data);
  opened.resize(std::min(opened.size(), kOpenTensors));
  return data;
}

ValueRange TensorHandle::range(const Job& job) const {
  std::optional<ValueRange>& known = workspace_->knowledge_[index_].range;
  std::unique_lock lock(workspace_->mutex_);
  if (known) {
    return *known;
  }
  lock.unlock();
  // Scanning a narrow type is as quick as finding its range.
  const bool byScan = isScanned() || tensor().sketch || tensor().type.size <= 2;
  const ValueRange range =
      byScan ? scan(job)->sketch().range : device_->range(data(job).values(), job);
  lock.lock();
  known = range;
  return range;
}

std::shared_ptr<const Scan> TensorHandle::scan(const Job& job) const {
  if (std::shared_ptr<const Scan> known = workspace_->scans_.get(index_)) {
    return known;
  }
  try {
    const Tensor& own = tensor();
    auto made = std::make_shared<const Scan>(
        own.sketch ? Scan(own.sketch(job), !own.type.fitsFloat(), "the recorder")
                   : scanTensor(data(job), *device_, job));
    workspace_->scans_.put(index_, made);
    return made;
  } catch (const InputError& error) {
    const std::scoped_lock lock(workspace_->mutex_);
    workspace_->knowledge_[index_].failure = error.what();
    throw;
  }
}

bool TensorHandle::isScanned() const {
  return workspace_->scans_.has(index_);
}

void TensorHandle::adopt(Scan scan) const {
  workspace_->scans_.put(index_, std::make_shared<const Scan>(std::move(scan)));
}

Tensor TensorHandle::sample(const Axes& axes, const Job& job) const {
  auto& known = workspace_->knowledge_[index_].sample;
  std::unique_lock lock(workspace_->mutex_);
  if (known && known->first == axes) {
    return known->second;
  }
  lock.unlock();
  Tensor sample = sampleOf(data(job), tensor().shape, axes);
  lock.lock();
  if (known || workspace_->samplesKept_++ < kKeptSamples) {
    known = std::make_unique<std::pair<Axes, Tensor>>(axes, sample);
  }
  return sample;
}

std::string TensorHandle::failure() const {
  const std::scoped_lock lock(workspace_->mutex_);
  return workspace_->knowledge_[index_].failure;
}

std::optional<Analysis> TensorHandle::recall(const Quantization& quantization) const {
  const std::scoped_lock lock(workspace_->mutex_);
  Workspace::Knowledge& knowledge = workspace_->knowledge_[index_];
  if (const auto kept = std::ranges::find(knowledge.kept, quantization, &Analysis::quantization);
      kept != knowledge.kept.end()) {
    return *kept;
  }
  std::vector<Analysis>& analyses = knowledge.analyses;
  const auto found = std::ranges::find(analyses, quantization, &Analysis::quantization);
  if (found == analyses.end()) {
    return std::nullopt;
  }
  // Moving a hit to the front lets it outlast the many scales that a mouse drag passes through.
  std::rotate(analyses.begin(), found, found + 1);
  return analyses.front();
}

void TensorHandle::remember(const Analysis& analysis) const {
  const std::scoped_lock lock(workspace_->mutex_);
  std::vector<Analysis>& analyses = workspace_->knowledge_[index_].analyses;
  const auto found = std::ranges::find(analyses, analysis.quantization, &Analysis::quantization);
  if (found == analyses.end()) {
    analyses.insert(analyses.begin(), analysis);
    analyses.resize(std::min(analyses.size(), kRememberedAnalyses));
  } else if (!found->exact) {
    *found = analysis;
  }
}

void TensorHandle::keep(const Analysis& analysis) const {
  const std::scoped_lock lock(workspace_->mutex_);
  Workspace::Knowledge& knowledge = workspace_->knowledge_[index_];
  for (std::vector<Analysis>* list : {&knowledge.kept, &knowledge.analyses}) {
    std::erase_if(*list,
                  [&](const Analysis& own) { return own.quantization == analysis.quantization; });
  }
  knowledge.kept.push_back(analysis);
}

std::vector<Analysis> TensorHandle::kept() const {
  const std::scoped_lock lock(workspace_->mutex_);
  return workspace_->knowledge_[index_].kept;
}

void forEachBySize(const Dataset& dataset, const std::vector<std::size_t>& tensors, const Job& job,
                   const std::function<void(std::size_t, const Job&)>& body) {
  double total = 0;
  for (const std::size_t index : tensors) {
    total += workOn(dataset.tensors[index]);
  }
  double done = 0;
  for (std::size_t position = 0; position < tensors.size(); ++position) {
    job.check();
    const double next = done + workOn(dataset.tensors[tensors[position]]);
    body(position, job.part(done / total, next / total));
    done = next;
  }
}

void forEachInParallel(const Dataset& dataset, const std::vector<std::size_t>& tensors,
                       const Job& job, const std::function<void(std::size_t, const Job&)>& body) {
  std::vector<std::size_t> small;
  std::vector<std::size_t> large;
  std::vector<std::size_t> largeTensors;
  double smallWork = 0;
  double total = 1;
  for (std::size_t position = 0; position < tensors.size(); ++position) {
    const Tensor& tensor = dataset.tensors[tensors[position]];
    total += workOn(tensor);
    if (tensor.count() <= kChunk) {
      small.push_back(position);
      smallWork += workOn(tensor);
    } else {
      large.push_back(position);
      largeTensors.push_back(tensors[position]);
    }
  }
  parallelFor(small.size(), job.part(0, smallWork / total),
              [&](std::size_t item, std::size_t) { body(small[item], job.quiet()); });
  forEachBySize(dataset, largeTensors, job.part(smallWork / total, 1),
                [&](std::size_t item, const Job& step) { body(large[item], step); });
}

}  // namespace taper
