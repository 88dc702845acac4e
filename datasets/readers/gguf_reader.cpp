#include <map>

#include <fmt/core.h>

#include "datasets/io/byte_cursor.h"
#include "datasets/limits.h"
#include "datasets/readers/gguf_blocks.h"
#include "datasets/readers/readers.h"

namespace taper {
namespace {

struct GgufType {
  const char* name;
  bool isPlain = false;  ///< The name is then an ElementType's.
  std::optional<GgufBlock> block;
};

const std::map<std::uint32_t, GgufType>& ggufTypes() {
  static const std::map<std::uint32_t, GgufType> kTypes{
      {0, {"fp32", true}},
      {1, {"fp16", true}},
      {30, {"bf16", true}},
      {28, {"fp64", true}},
      {24, {"int8", true}},
      {25, {"int16", true}},
      {26, {"int32", true}},
      {27, {"int64", true}},
      {2, {"q4_0", false, GgufBlock{4, false}}},
      {3, {"q4_1", false, GgufBlock{4, true}}},
      {6, {"q5_0", false, GgufBlock{5, false}}},
      {7, {"q5_1", false, GgufBlock{5, true}}},
      {8, {"q8_0", false, GgufBlock{8, false}}},
      // clang-format off
      {9, {"Q8_1"}}, {10, {"Q2_K"}}, {11, {"Q3_K"}}, {12, {"Q4_K"}}, {13, {"Q5_K"}}, {14, {"Q6_K"}},
      {15, {"Q8_K"}}, {16, {"IQ2_XXS"}}, {17, {"IQ2_XS"}}, {18, {"IQ3_XXS"}}, {19, {"IQ1_S"}},
      {20, {"IQ4_NL"}}, {21, {"IQ3_S"}}, {22, {"IQ2_S"}}, {23, {"IQ4_XS"}}, {29, {"IQ1_M"}},
      {34, {"TQ1_0"}}, {35, {"TQ2_0"}}, {39, {"MXFP4"}},
      // clang-format on
  };
  return kTypes;
}

struct GgufEntry {
  std::string name;
  Shape shape;
  std::uint32_t type = 0;
  std::uint64_t offset = 0;  ///< From the start of the data.
};

class GgufHeader {
public:
  GgufHeader(const File& file, const Job& job)
      : cursor_(bytesInFile(file, 0)(job), file.stamp().size, file.path(), job) {
    cursor_.skip(4);
    version_ = word();
    // A small number in the wrong byte order is a large one.
    if (version_ % 65536 == 0) {
      order_ = std::endian::big;
      version_ >>= 24;
    }
    if (version_ < 1 || version_ > 3) {
      refuse(file.path(), fmt::format("is GGUF of version {}; 1 to 3 are read", version_));
    }
    const std::uint64_t tensors = size();
    checkTensorCount(tensors, file.path());
    for (std::uint64_t keys = size(); keys > 0; --keys) {
      takeKey();
    }
    while (entries_.size() < tensors) {
      takeEntry();
    }
  }

  const std::vector<GgufEntry>& entries() const { return entries_; }
  bool isBigEndian() const { return order_ == std::endian::big; }
  std::uint64_t dataStart() const { return roundUp(cursor_.position(), alignment_); }

private:
  static constexpr std::uint32_t kUint32 = 4;
  static constexpr std::uint32_t kString = 8;
  static constexpr std::uint32_t kArray = 9;

  std::uint32_t word() {
    if (cursor_.position() > kMostHeaderBytes) {
      refuse(cursor_.file(), "has too large a header; the limit is 100 MB");
    }
    return cursor_.number<std::uint32_t>(order_);
  }

  std::uint64_t size() {
    const std::uint64_t first = word();
    const std::uint64_t second = version_ > 1 ? word() : 0;
    return isBigEndian() && version_ > 1 ? first << 32 | second : second << 32 | first;
  }

  std::string name() { return cursor_.text(size(), 1024); }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  void skipValues(std::uint32_t type, std::uint64_t count, int depth) {
    constexpr std::array<std::size_t, 13> kSizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    checkNesting(depth, cursor_.file());
    if (type >= kSizes.size()) {
      refuse(cursor_.file(), fmt::format("is damaged: its metadata has the unknown type {}", type));
    }
    if (type != kString && type != kArray) {
      cursor_.skip(count, kSizes[type]);
      return;
    }
    for (; count > 0; --count) {
      const std::uint32_t inner = type == kArray ? word() : 0;
      skipValues(inner, size(), depth + 1);
    }
  }

  void takeKey() {
    const bool isAlignment = name() == "general.alignment";
    const std::uint32_t type = word();
    if (!isAlignment) {
      skipValues(type, 1, 0);
      return;
    }
    alignment_ = word();
    if (type != kUint32 || alignment_ == 0) {
      refuse(cursor_.file(), "is damaged: it has no valid alignment");
    }
  }

  void takeEntry() {
    GgufEntry& entry = entries_.emplace_back(GgufEntry{name()});
    // The axis along which values follow each other comes first.
    for (std::uint32_t axes = word(); axes > 0 && entry.shape.size() <= kMostAxes; --axes) {
      entry.shape.insert(entry.shape.begin(), size());
    }
    checkedByteCount(entry.shape, sizeof(double), cursor_.file(), entry.name);
    entry.type = word();
    entry.offset = cursor_.number<std::uint64_t>(order_);
  }

  ByteCursor cursor_;
  std::endian order_ = std::endian::little;
  std::uint32_t version_ = 0;
  std::uint32_t alignment_ = 32;
  std::vector<GgufEntry> entries_;
};

}  // namespace

Dataset readGguf(const File& file, const Job& job) {
  const GgufHeader header(file, job);
  const std::uint64_t size = file.stamp().size;
  const std::uint64_t room = size - std::min(size, header.dataStart());
  Dataset dataset;
  for (const GgufEntry& entry : header.entries()) {
    const auto known = ggufTypes().find(entry.type);
    const std::string unknown = "number " + std::to_string(entry.type);
    const GgufType type = known != ggufTypes().end() ? known->second : GgufType{unknown.c_str()};
    // Writers disagree on the order of the fifth bits in a big-endian file.
    const bool isRead =
        type.isPlain || (type.block && (!header.isBigEndian() || type.block->bits != 5));
    Tensor tensor{entry.name, entry.shape,
                  type.isPlain ? ElementType::named(type.name) : ElementType::float32()};
    if (type.block) {
      if (entry.shape.empty() || entry.shape.back() % GgufBlock::kValues != 0) {
        refuse(file.path(),
               fmt::format("is damaged: the rows of '{}' are no whole blocks", entry.name));
      }
      tensor.blockType = type.name;
      tensor.quantizedBytes = tensor.count() / GgufBlock::kValues * type.block->bytes();
    }
    if (entry.offset > room || (isRead && tensor.storedBytes() > room - entry.offset)) {
      refuse(file.path(), fmt::format("is truncated: '{}' ends after the file does", entry.name));
    }
    if (!isRead) {
      dataset.skipped.push_back(
          {entry.name, fmt::format("has the GGUF type {}, which is not read", type.name)});
      continue;
    }
    tensor.file = file.path();
    tensor.open = bytesInFile(file, header.dataStart() + entry.offset);
    if (type.block) {
      tensor.open = decodedBlocks(tensor.open, *type.block, header.isBigEndian());
    } else if (header.isBigEndian()) {
      tensor.open = byteSwapped(tensor.open, tensor.type.size);
    }
    dataset.tensors.push_back(std::move(tensor));
  }
  return dataset;
}

}  // namespace taper
