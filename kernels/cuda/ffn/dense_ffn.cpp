// The baseline: cuBLAS's products with one kernel between them. As in a framework, the BF16 block
// keeps its hidden values in BF16 from the first product on.

#include <utility>

#include "kernels/cuda/ffn/gpu_ffn.h"
#include "kernels/cuda/ffn/packed_layer.h"
#include "kernels/cuda/ffn/rows.h"
#include "kernels/cuda/runtime/blas.h"

namespace taper::gpu {
namespace {

template <class Operand>
class DenseLayer {
public:
  DenseLayer(const Layer<FloatMatrix>& layer, Stream& stream)
      : outputs_(layer.weights.outputs), inputs_(layer.weights.inputs) {
    requireGpuExtents(1, outputs_, inputs_);
    if constexpr (std::is_same_v<Operand, float>) {
      stream.upload(weights_, layer.weights.values);
    } else {
      std::vector<Operand> narrowed(layer.weights.values.size());
      std::ranges::transform(layer.weights.values, narrowed.begin(), narrowTo<Operand>);
      stream.upload(weights_, narrowed);
    }
    stream.upload(bias_, layer.bias);
  }

  std::size_t outputs() const { return outputs_; }
  std::size_t inputs() const { return inputs_; }
  std::size_t bytes() const { return weights_.bytes() + bias_.bytes(); }

  template <class Sum>
  Rows<Sum> multiply(const Buffer<Operand>& operands, const Buffer<Sum>& sums, Blas& blas) const {
    const std::size_t tokens = sums.size() / outputs_;
    blas.multiply(weights_, operands, sums.span(), {tokens, outputs_, inputs_});
    return {.parts = sums.span(),
            .tokens = static_cast<unsigned>(tokens),
            .width = static_cast<unsigned>(outputs_),
            .bias = bias_.span()};
  }

private:
  std::size_t outputs_;
  std::size_t inputs_;
  Buffer<Operand> weights_;
  Buffer<float> bias_;
};

template <class Operand>
class DenseFfn final : public Ffn {
public:
  DenseFfn(const FfnLayers<FloatMatrix>& layers, DenseMethod method, const GpuInfo& gpu)
      : stream_(gpu),
        blas_(stream_),
        method_(std::move(method)),
        step_{layers.activation, layers.gate.has_value()},
        up_(layers.up, stream_),
        down_(layers.down, stream_) {
    if (layers.gate) {
      gate_.emplace(*layers.gate, stream_);
    }
  }

  ~DenseFfn() override { makeCurrentQuietly(stream_.gpu()); }

  std::size_t weightBytes() const override {
    return (gate_ ? gate_->bytes() : 0) + up_.bytes() + down_.bytes();
  }

  FfnRun run(std::span<const float> input, std::span<float> output, const Job& job) override {
    job.check();
    makeCurrent(stream_.gpu());
    const std::size_t tokens = input.size() / up_.inputs();
    requireGpuExtents(tokens, 1, 1);
    narrowed_.prepare(method_.bf16 ? input.size() : 0);
    hidden_.prepare(tokens * up_.outputs());
    gateValues_.prepare(gate_ ? hidden_.size() : 0);
    stream_.fill(output_, output.size(), 0xFF);
    stream_.upload(input_, input);

    const double milliseconds = stream_.time([&] { enqueue(tokens, job); });
    stream_.startCopy(output, output_);
    stream_.wait();
    return {.milliseconds = milliseconds,
            .plan = "cuBLAS " + cublasVersion() +
                    (method_.roundInput ? ", with activations rounded on the CPU" : ""),
            .scratchBytes = narrowed_.bytes() + hidden_.bytes() + gateValues_.bytes(),
            .products = method_.bf16 ? Products::Bf16 : Products::Fp32,
            .launches = stream_.launches()};
  }

private:
  void enqueue(std::size_t tokens, const Job& job) {
    const Buffer<Operand>& operands = inputOperands(tokens, job);
    RowValues<Operand> hidden{up_.multiply(operands, hidden_, blas_), true, step_};
    if (gate_) {
      hidden.gate = gate_->multiply(operands, gateValues_, blas_);
    }
    write(hidden, hidden_);
    if constexpr (std::is_same_v<Operand, float>) {
      roundOnCpu(method_.roundHidden, hidden_, down_.inputs(), job);
    }
    if (const Rows<float> rows = down_.multiply(hidden_, output_, blas_); !rows.bias.empty()) {
      write(RowValues<float>{rows}, output_);
    }
  }

  const Buffer<Operand>& inputOperands(std::size_t tokens, const Job& job) {
    if constexpr (std::is_same_v<Operand, float>) {
      roundOnCpu(method_.roundInput, input_, up_.inputs(), job);
      return input_;
    } else {
      const Rows<float> rows{input_.span(), static_cast<unsigned>(tokens),
                             static_cast<unsigned>(up_.inputs())};
      write(RowValues<float>{rows}, narrowed_);
      return narrowed_;
    }
  }

  template <class Element, class Result>
  void write(const RowValues<Element>& values, const Buffer<Result>& results) {
    stream_.launchOver(WriteRows<Element, Result>{.values = values, .results = results.span()},
                       values.rows.fours());
  }

  void roundOnCpu(const RoundRows& round, Buffer<float>& values, std::size_t width,
                  const Job& job) {
    if (round) {
      std::vector<float> copy = stream_.download(values);
      round(copy, width, job);
      stream_.upload(values, copy);
    }
  }

  Stream stream_;  ///< No work is left waiting on it between calls.
  Blas blas_;
  DenseMethod method_;
  HiddenStep step_;
  std::optional<DenseLayer<Operand>> gate_;
  DenseLayer<Operand> up_;
  DenseLayer<Operand> down_;
  Buffer<float> input_;
  Buffer<Operand> narrowed_;
  Buffer<Operand> gateValues_;
  Buffer<Operand> hidden_;
  Buffer<float> output_;
};

}  // namespace

std::unique_ptr<Ffn> denseGpuFfn(const FfnLayers<FloatMatrix>& layers, const DenseMethod& method,
                                 const GpuInfo& gpu) {
  if (!method.bf16) {
    return std::make_unique<DenseFfn<float>>(layers, method, gpu);
  }
  return gpu.hasTensorCores() ? std::make_unique<DenseFfn<Bf16>>(layers, method, gpu) : nullptr;
}

}  // namespace taper::gpu
