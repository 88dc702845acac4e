#include "datasets/readers/gguf_blocks.h"

#include <cstring>

#include "datasets/element_type.h"

namespace taper {
namespace {

class BlockValues : public ByteSource {
public:
  BlockValues(SharedBytes blocks, GgufBlock block, bool isBigEndian)
      : blocks_(std::move(blocks)), block_(block), isBigEndian_(isBigEndian) {}

  Bytes read(IndexRange bytes, std::vector<std::byte>& scratch) const override {
    constexpr std::size_t kDecoded = GgufBlock::kValues * sizeof(float);
    const IndexRange blocks{bytes.begin / kDecoded, divideRoundingUp(bytes.end, kDecoded)};
    const std::size_t size = block_.bytes();
    std::vector<std::byte> inner;
    const auto stored =
        viewAs<std::uint8_t>(blocks_->read({blocks.begin * size, blocks.end * size}, inner));
    const std::span<float> out = roomIn<float>(scratch, blocks.size() * GgufBlock::kValues);
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      decode(&stored[index * size], &out[index * GgufBlock::kValues]);
    }
    if (bytes.begin % kDecoded != 0) {
      std::memmove(out.data(), &scratch[bytes.begin % kDecoded], bytes.size());
    }
    return std::as_bytes(out).first(bytes.size());
  }

private:
  float half(const std::uint8_t* bytes) const {
    return halves_[isBigEndian_ ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0]];
  }

  void decode(const std::uint8_t* block, float* out) const {
    constexpr std::size_t kHalf = GgufBlock::kValues / 2;
    const float scale = half(block);
    if (block_.bits == 8) {
      for (std::size_t i = 0; i < GgufBlock::kValues; ++i) {
        out[i] = scale * static_cast<float>(static_cast<std::int8_t>(block[2 + i]));
      }
      return;
    }
    // A byte has the low bits of values i and i + 16. Fifth bits are in a word before those bytes.
    const std::uint8_t* nibbles = block + block_.bytes() - kHalf;
    std::uint32_t fifths = 0;
    if (block_.bits == 5) {
      std::memcpy(&fifths, nibbles - sizeof fifths, sizeof fifths);
    }
    const int zero = 1 << (block_.bits - 1);
    for (std::size_t i = 0; i < GgufBlock::kValues; ++i) {
      const auto code = static_cast<int>((nibbles[i % kHalf] >> (i / kHalf * 4) & 0xFU) |
                                         (fifths >> i & 1U) << 4);
      out[i] = block_.hasOffset ? scale * static_cast<float>(code) + half(block + 2)
                                : scale * static_cast<float>(code - zero);
    }
  }

  SharedBytes blocks_;
  GgufBlock block_;
  bool isBigEndian_;
  std::span<const float> halves_ = ElementType::named("fp16").valueTable();
};

}  // namespace

ByteOpener decodedBlocks(ByteOpener open, GgufBlock block, bool isBigEndian) {
  return [open = std::move(open), block, isBigEndian](const Job& job) {
    return std::make_shared<BlockValues>(open(job), block, isBigEndian);
  };
}

}  // namespace taper
