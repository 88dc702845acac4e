#include "kernels/cuda/passes/transfer_pipeline.h"

#include <cstring>

#include "kernels/base/parallel.h"

namespace taper::gpu {

TransferPipeline::TransferPipeline(const GpuInfo& gpu, std::size_t slabValues)
    : slabValues_(slabValues), slots_{StreamSlot(gpu), StreamSlot(gpu)} {}

void TransferPipeline::waitQuietly() noexcept {
  for (StreamSlot& slot : slots_) {
    slot.stream.waitQuietly();
  }
}

void TransferPipeline::run(const ValueSource& source, IndexRange values, const Work& work,
                           const Job& job) {
  stream().upload(table_, source.table);
  const std::size_t slabs = values.pieceCount(slabValues_);
  for (std::size_t index = 0; index < slabs + kSlots; ++index) {
    if (index >= kSlots) {
      const IndexRange done = values.piece(index - kSlots, slabValues_);
      StreamSlot& slot = slots_[index % kSlots];
      slot.stream.wait();
      if (work.yieldSize > 0) {
        work.onSlab(done, slot.yielded.span());
      }
      job.report(values.shareUpTo(done.end));
    }
    if (index < slabs) {
      start(source, values.piece(index, slabValues_), index % kSlots, work, job);
    }
  }
}

void TransferPipeline::start(const ValueSource& source, IndexRange slab, std::size_t slot,
                             const Work& work, const Job& job) {
  constexpr std::size_t kValuesPerRead = std::size_t{1} << 16;
  auto& [read, values, output, yielded, stream] = slots_[slot];
  read.prepare(slab.size() * source.size);
  output.prepare(slab.size() * work.yieldSize);
  yielded.prepare(output.size());

  // All threads read, since one reads a file several times more slowly than the bus can carry it.
  const std::size_t reads = slab.pieceCount(kValuesPerRead);
  scratches_.resize(std::max(scratches_.size(), workerCount(reads)));
  parallelFor(reads, job.quiet(), [&, pinned = read.span()](std::size_t index, std::size_t worker) {
    const Bytes bytes = source.read(slab.piece(index, kValuesPerRead), scratches_[worker]);
    std::memcpy(&pinned[index * kValuesPerRead * source.size], bytes.data(), bytes.size());
  });

  stream.startCopy(values, read.span());
  const Slab onGpu{values.span(), slab.begin,   slab.size(), static_cast<unsigned>(source.size),
                   source.type,   table_.span()};
  work.launch({stream, slot, onGpu, output.span()});
  stream.startCopy(yielded.span(), output);
}

}  // namespace taper::gpu
