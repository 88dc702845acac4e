#include "kernels/cpu/cpu_device.h"

#include <mutex>

#include "kernels/cpu/cpu_timed_work.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/network/cpu_compute.h"
#include "kernels/cpu/quantizer.h"
#include "kernels/cpu/scaler.h"
#include "kernels/cpu/sketcher.h"
#include "kernels/cpu/value_reader.h"

namespace taper {
namespace {

class CpuDevice final : public Device {
public:
  bool usesHostMemory() const override { return true; }
  bool hasCodePaths() const override { return true; }
  bool derivesBlockScales() const override { return true; }

  std::string description() const override {
    return "CPU, " + std::string(kernels().name) + ", " + std::to_string(threadCount()) +
           (threadCount() == 1 ? " thread" : " threads");
  }

  std::vector<std::string> warnings() const override {
    if (!amxFailedItsCheck()) {
      return {};
    }
    return {
        "This processor's AMX tiles gave a wrong product in Taper's check, so they are not used."};
  }

  ValueRange range(const ValueSource& source, const Job& job) override {
    const auto widen = [&](ValueReader& reader, IndexRange chunk, ValueRange& part) {
      part.include(source.isWide() ? finiteRange(viewAs<double>(reader.bytes(chunk)))
                                   : kernels().range(reader.floats(chunk)));
    };
    ValueRange whole;
    for (const ValueRange& part : forEachChunk(source, source.all(), ValueRange{}, job, widen)) {
      whole.include(part);
    }
    return whole;
  }

  Sketch sketch(const ValueSource& source, const Job& job) override {
    struct Worker {
      Sketcher sketcher;
      ValueRange unrounded;
    };
    const auto add = [&](ValueReader& reader, IndexRange chunk, Worker& worker) {
      if (source.size == 1) {
        worker.sketcher.add(viewAs<std::uint8_t>(reader.bytes(chunk)), source.table);
      } else if (source.size == 2) {
        worker.sketcher.add(viewAs<std::uint16_t>(reader.bytes(chunk)), source.table);
      } else {
        worker.sketcher.add(reader.floats(chunk));
        worker.unrounded.include(finiteRange(reader.unrounded()));
      }
    };

    Sketch whole;
    ValueRange unrounded;
    for (Worker& worker : forEachChunk(source, source.all(), Worker{}, job, add)) {
      whole.merge(worker.sketcher.finish());
      unrounded.include(worker.unrounded);
    }
    if (source.isWide()) {
      whole.range = unrounded;
    }
    return whole;
  }

  std::vector<float> tileMaxima(const ValueSource& source, IndexRange values, const TileGrid& grid,
                                const Job& job) override {
    const IndexRange tiles = grid.tilesOver(values);
    std::vector<float> maxima(tiles.size());
    std::mutex mutex;
    const auto raise = [&](ValueReader& reader, IndexRange part, std::vector<float>& local) {
      const IndexRange touched = grid.tilesOver(part);
      local.assign(touched.size(), 0);
      raiseTileMaxima(grid, part.begin, reader.floats(part), touched.begin, local.data());
      const std::scoped_lock lock(mutex);
      kernels().raiseMaxima(local, 1, &maxima[touched.begin - tiles.begin]);
    };
    const auto visit = [&](ValueReader& reader, IndexRange chunk, std::vector<float>& local) {
      if (grid.columns <= kChunk) {
        raise(reader, chunk, local);
      } else {
        // Across the end of a very long row, a chunk would span all that row's tiles.
        grid.forEachRun(chunk, [&](const GridRun& run) { raise(reader, run.values, local); });
      }
    };
    forEachChunk(source, values, std::vector<float>(), job, visit);
    return maxima;
  }

  PassResult quantize(const ValueSource& source, IndexRange values, const Codec& codec,
                      const ScaleTable& scales, const PassRequest& request,
                      const Job& job) override {
    return quantizeOnCpu(source, values, codec, scales, request, job);
  }

  void decode(const ValueSource& codes, IndexRange values, const ScaleTable& scales,
              std::span<float> outputs, const Job& job) override {
    const auto unscale = [&](ValueReader& reader, IndexRange chunk, Scaler& scaler) {
      kernels().unscale(scaler.scalesAt(chunk), reader.floats(chunk),
                        &outputs[chunk.begin - values.begin]);
    };
    forEachChunk(codes, values, Scaler(scales), job, unscale);
  }

  std::unique_ptr<Ffn> codedFfn(const CodedBlock& block, const FfnMethod& method,
                                const Job& job) override {
    return codedCpuFfn(block, method, job);
  }

  std::unique_ptr<Ffn> denseFfn(const FfnLayers<FloatMatrix>& layers,
                                const DenseMethod& method) override {
    return denseCpuFfn(layers, method);
  }

  std::unique_ptr<Compute> compute() override { return makeCpuCompute(); }

  Roofline measureRoofline(const Job& job) override { return measureCpuRoofline(job); }

  std::vector<TimedWork> trials(std::span<const float> values) override {
    return cpuTimedWork(values);
  }
};

}  // namespace

Device& cpuDevice() {
  static CpuDevice device;
  return device;
}

}  // namespace taper
