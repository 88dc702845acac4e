#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/device/pass.h"
#include "kernels/device/timed_work.h"
#include "kernels/device/value_source.h"
#include "kernels/ffn/ffn.h"
#include "kernels/scaling/scale_table.h"
#include "kernels/statistics/sketch.h"

namespace taper {

class Compute;

/// A device is missing, is out of memory or has failed. The message names the cause.
class DeviceError : public std::runtime_error {
public:
  enum class Kind : std::uint8_t {
    Other,
    Memory,  ///< The work may succeed with less memory, or later.
    Lost,    ///< The device cannot be used again in this process.
  };

  explicit DeviceError(const std::string& message, Kind kind = Kind::Other)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

private:
  Kind kind_;
};

/// A device is the CPU or a GPU. All devices give the same codes, counts, maxima and sketches; sums
/// of errors and of products differ only by the order of addition. Any thread may call at any time,
/// and memory use does not grow with the number of values.
class Device {
public:
  virtual ~Device() = default;

  /// Describes the device for the user, for example "CPU, avx2, 8 threads".
  virtual std::string description() const = 0;
  /// Returns a sentence for each kernel that has failed its check so far, and so is not used.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// Whether the device's arrays live in host memory, where running out may kill the process
  /// instead of raising an error that can be caught.
  virtual bool usesHostMemory() const { return false; }
  /// Whether `selectKernels` changes which code this device runs.
  virtual bool hasCodePaths() const { return false; }
  /// Whether `quantize` takes a table without words, and derives each block's scale as it reads the
  /// block. That saves a pass. The grid must be `inWholeBlocks`, and so must the values.
  virtual bool derivesBlockScales() const { return false; }

  /// Returns the range of the finite values.
  virtual ValueRange range(const ValueSource& source, const Job& job) = 0;
  /// Builds a sketch. Float64 values are rounded to float32 for the bins, but not for the range.
  virtual Sketch sketch(const ValueSource& source, const Job& job) = 0;
  /// Returns the greatest finite magnitude among `values` in each of `grid.tilesOver(values)`.
  virtual std::vector<float> tileMaxima(const ValueSource& source, IndexRange values,
                                        const TileGrid& grid, const Job& job) = 0;

  /// Scales and rounds `values`. `scales` must cover all of their tiles.
  virtual PassResult quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                              const ScaleTable& scales, const PassRequest& request,
                              const Job& job) = 0;
  /// Dequantizes: writes the values of `codes`, with their scales taken out, to `outputs`.
  virtual void decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
                      std::span<float> outputs, const Job& job) = 0;

  /// Builds a feed-forward block of coded weights, whose formats must pass `hasFastWeights`.
  virtual std::unique_ptr<Ffn> codedFfn(const CodedBlock& block, const FfnMethod& method,
                                        const Job& job) = 0;
  /// Builds the baseline block on the vendor's library. Returns null for BF16 if that lacks it.
  virtual std::unique_ptr<Ffn> denseFfn(const FfnLayers<FloatMatrix>& layers,
                                        const DenseMethod& method) = 0;
  /// Returns the memory and operations for one network. The result may outlive the device.
  virtual std::unique_ptr<Compute> compute() = 0;

  /// Measures the device's peak rates as the best of several tries, in under a second.
  virtual Roofline measureRoofline(const Job& job) = 0;

  /// Returns benchmarks of the bare kernels on `values`, which must outlive them. Their results are
  /// first compared with the reference, and a mismatch throws std::logic_error.
  virtual std::vector<TimedWork> trials(std::span<const float> values) = 0;
};

}  // namespace taper
