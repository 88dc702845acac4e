#include "engine/quantize/cast.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "datasets/io/spool.h"
#include "datasets/tensor/quantized_tensor.h"
#include "datasets/writers/write_tensors.h"
#include "engine/quantize/quantize_pass.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

void copyOut(const ByteSource& source, std::size_t size, const ByteSink& sink, const Job& job) {
  std::vector<std::byte> scratch;
  IndexRange{0, size}.forEachPiece(16 * kChunk, [&](IndexRange piece) {
    job.check();
    sink(source.read(piece, scratch));
  });
}

bool isRounded(const Tensor& tensor, const CastRequest& request) {
  return !tensor.type.isInteger() &&
         (request.allTensors || isRoundedByDefault(tensor, request.recipe));
}

/// Weights that have taken a step are right only if their inputs take it too, so a cast refuses it.
void refuseSteps(const Dataset& dataset, const CastRequest& request) {
  for (const std::size_t index : request.tensors) {
    const Tensor& tensor = dataset.tensors[index];
    const RecipeSteps steps = request.recipe.stepsFor(tensor.name);
    if (!steps.empty() && isRounded(tensor, request)) {
      refuse(dataset.title, "the recipe has " + steps.front().kind().key + " for " + tensor.name +
                                ", which a file of tensors cannot carry; 'taper eval --save-model' "
                                "writes a model that does");
    }
  }
}

/// Makes the one to three entries of a file that stand for one tensor. The scales are found along
/// with the codes, and are spooled until their own entry is written.
class TensorCaster {
public:
  TensorCaster(const TensorHandle& handle, const CastRequest& request, Job job)
      : handle_(handle),
        quantization_(request.recipe.quantizationFor(handle.tensor())),
        note_{.role = request.recipe.roleOf(handle.tensor()), .axes = quantization_.axes},
        asValues_(request.asValues),
        job_(std::move(job)),
        rounds_(isRounded(handle.tensor(), request)),
        result_{.name = handle.tensor().name, .kind = handle.tensor().kind} {
    // The order of execution is left out, so that the file is not taken for a dump.
    const Trace trace = noteOf(handle.tensor()).value_or(TensorNote()).trace;
    note_.trace = {
        .operation = trace.operation, .inputs = trace.inputs, .lossScale = trace.lossScale};
    note_.step = handle.tensor().step;
  }

  const CastTensor& result() const { return result_; }

  /// Returns the tensor's entries. `names` holds all names in use, and the new ones are added.
  std::vector<OutputTensor> outputs(std::set<std::string>& names) {
    const Tensor& tensor = handle_.tensor();
    std::vector<OutputTensor> entries{{tensor.name, tensor.shape, tensor.type}};
    if (!rounds_ && (!asValues_ || tensor.type.isInteger())) {
      entries[0].produce = [this, bytes = entries[0].byteCount()](const ByteSink& sink) {
        copyOut(*handle_.data(job_).bytes, bytes, sink, job_);
      };
      // NumPy's files have no type for BF16 or FP8, so the note names it.
      if (tensor.type.format != nullptr) {
        note_.format = tensor.type.format;
        note_.shape = tensor.shape;
      }
    } else if (!rounds_) {
      quantization_ = resolve({.keep = true}, tensor, note_.role);
      entries[0].type = ElementType::float32();
      entries[0].produce = [this](const ByteSink& sink) { quantizeInto(sink); };
    } else {
      result_.quantization = quantization_;
      entries[0].type = ElementType::float32();
      entries[0].produce = [this](const ByteSink& sink) { quantizeInto(sink); };
      if (!asValues_) {
        addCodeLayout(entries, names);
      }
    }
    entries[0].note = noteText(note_);
    for (const OutputTensor& entry : entries) {
      result_.bytes += entry.byteCount();
    }
    return entries;
  }

private:
  void addCodeLayout(std::vector<OutputTensor>& entries, std::set<std::string>& names) {
    const Tensor& tensor = handle_.tensor();
    const Format& format = *quantization_.format;
    note_.format = &format;
    note_.shape = tensor.shape;
    entries[0].shape = storedCodeShape(format, tensor.shape);
    entries[0].type = storedCodeType(format);
    if (quantization_.scaling.kind == Scaling::Kind::None || tensor.count() == 0) {
      return;
    }
    const auto unusedName = [&](const char* suffix) {
      std::string name = tensor.name + suffix;
      while (!names.insert(name).second) {
        name += '_';
      }
      return name;
    };
    note_.grid = gridFor(tensor.shape, quantization_);
    note_.scales = unusedName(".quant_scale");
    entries.push_back({.name = note_.scales,
                       .shape = storedScaleShape(note_.grid),
                       .type = storedScaleType(format.scaleKind),
                       .produce = [this](const ByteSink& sink) {
                         copyOut(*std::exchange(scales_, nullptr), scaleBytes(), sink, job_);
                       }});
    if (format.scaleKind == ScaleKind::Nv) {
      note_.globalScale = unusedName(".quant_global_scale");
      entries.push_back({.name = note_.globalScale,
                         .type = ElementType::float32(),
                         .produce = [this](const ByteSink& sink) {
                           sink(std::as_bytes(std::span(&global_, 1)));
                         }});
    }
  }

  std::size_t scaleBytes() const {
    return note_.grid.tileCount() * storedScaleType(quantization_.format->scaleKind).size;
  }

  void keepScales(const ScaleTable& table) {
    global_ = table.global;
    if (storedScaleType(table.kind).size == 1) {
      const std::vector<std::uint8_t> bytes(table.words.begin(), table.words.end());
      scales_->write(table.firstTile, std::as_bytes(std::span(bytes)));
    } else {
      scales_->write(table.firstTile * sizeof(std::uint32_t),
                     std::as_bytes(std::span(table.words)));
    }
  }

  void quantizeInto(const ByteSink& sink) {
    const Format& format = *quantization_.format;
    CodePacker packer(format.bits);
    const auto write = [&](IndexRange slab, Bytes output) {
      if (!asValues_ && format.bits < 8) {
        sink(packer.pack(output, slab.end == handle_.tensor().count()));
      } else {
        sink(output);
      }
    };
    OnScales onScales;
    if (!note_.scales.empty()) {
      scales_ = std::make_unique<Spool>(scaleBytes());
      onScales = [this](const ScaleTable& table) { keepScales(table); };
    }
    const PassRequest request{Measure::Sums, asValues_ ? PassOutput::Outputs : PassOutput::Codes,
                              write};
    result_.errors = quantizePass(handle_, quantization_, request, onScales, job_).sums;
  }

  TensorHandle handle_;
  Quantization quantization_;
  TensorNote note_;
  bool asValues_;
  Job job_;
  bool rounds_;
  CastTensor result_;
  std::unique_ptr<Spool> scales_;
  float global_ = 1;
};

}  // namespace

CastResult castTensors(Workspace& workspace, const CastRequest& request, const Job& job) {
  checkTensorSuffix(request.output);
  refuseSteps(workspace.dataset(), request);

  // A file's header comes first, so what cannot be read has to be known before writing starts.
  CastResult result{.device = workspace.device().description()};
  std::vector<std::size_t> readable;
  std::set<std::string> names;
  const Dataset& dataset = workspace.dataset();
  forEachBySize(dataset, request.tensors, job.part(0, 0.2), [&](std::size_t at, const Job& step) {
    const TensorHandle handle = workspace[request.tensors[at]];
    try {
      handle.range(step);
      readable.push_back(request.tensors[at]);
      names.insert(handle.tensor().name);
    } catch (const InputError& error) {
      result.skipped.push_back({handle.tensor().name, error.what()});
    }
  });
  if (readable.empty()) {
    refuse(request.output, result.skipped.empty()
                               ? "there is no tensor to write"
                               : "nothing could be read: " + result.skipped.front().text());
  }

  const Job writing = job.part(0.2, 1);
  std::deque<TensorCaster> casters;
  std::vector<OutputTensor> outputs;
  forEachBySize(dataset, readable, writing, [&](std::size_t at, const Job& step) {
    TensorCaster& caster = casters.emplace_back(workspace[readable[at]], request, step);
    std::ranges::move(caster.outputs(names), std::back_inserter(outputs));
  });
  writeTensors(request.output, outputs);

  for (const TensorCaster& caster : casters) {
    result.tensors.push_back(caster.result());
  }
  result.fileBytes = File::open(request.output).stamp().size;
  return result;
}

}  // namespace taper
