#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include <fmt/core.h>

#include "datasets/readers/npy_array.h"
#include "datasets/readers/readers.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr std::size_t kMaxNpyHeaderBytes = 1U << 20;

/// What follows `key` and its colon in the header, which is a Python dict.
std::string_view fieldOf(std::string_view header, const std::string& key) {
  std::size_t at = std::min(header.rfind("'" + key + "'"), header.rfind('"' + key + '"'));
  if (at != std::string_view::npos) {
    at = header.find_first_not_of(" \t\n:", at + key.size() + 2);
  }
  return at == std::string_view::npos ? "" : header.substr(at);
}

std::optional<Shape> parseShape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) {
    return std::nullopt;
  }
  Shape shape;
  // Python 2 wrote an L after long integers.
  for (std::size_t at = 1; text[at = text.find_first_not_of(" ,L", at)] != ')';) {
    const auto [end, error] =
        std::from_chars(&text[at], text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) {
      return std::nullopt;
    }
    at = end - text.data();
  }
  return shape;
}

/// `code` is a NumPy type without its byte order, such as "f4".
std::optional<ElementType> typeOf(std::string_view code) {
  using enum ElementType::Kind;
  // BF16 and FP8 saved through ml_dtypes come out as these.
  if (code == "V1" || code == "f1" || code == "V2") {
    return ElementType{Untyped, code == "V2" ? 2U : 1U};
  }
  if (code == "f2") {
    return ElementType::holding(formatNamed("fp16"));
  }
  if (code == "b1") {
    return ElementType{Bool, 1};
  }
  if (code.size() != 2 || std::string_view("1248").find(code[1]) == std::string_view::npos) {
    return std::nullopt;
  }
  const std::size_t size = code[1] - '0';
  switch (code[0]) {
    case 'f':
      return ElementType{Float, size};
    case 'i':
      return ElementType{Signed, size};
    case 'u':
      return ElementType{Unsigned, size};
    default:
      return std::nullopt;
  }
}

std::string whyNotNumbers(std::string_view code) {
  switch (code.empty() ? '\0' : code[0]) {
    case 'O':
      return "holds pickled Python objects, not numbers";
    case 'S':
    case 'U':
      return "holds text, not numbers";
    case 'c':
      return "holds complex numbers; save the real and imaginary parts separately";
    case 'f':
      return "holds long doubles, whose layout depends on the machine; save them as float64";
    default:
      return fmt::format("has the NumPy type '{}', which is not a plain number", code);
  }
}

}  // namespace

void addNpyArray(const NpyArray& array, Dataset& dataset) {
  const std::string start = array.head(12);
  if (start.size() < 12) {
    refuse(array.file, fmt::format("is truncated: '{}' ends in its header", array.name));
  }
  const std::size_t lengthBytes = start[6] == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, &start[8], lengthBytes);
  const std::size_t offset = 8 + lengthBytes + length;
  if (offset > array.size) {
    refuse(array.file, fmt::format("is truncated: '{}' ends in its header", array.name));
  }

  const std::string header = array.head(std::min(offset, kMaxNpyHeaderBytes));
  const std::string_view descr = fieldOf(header, "descr");
  if (descr.starts_with('[')) {
    dataset.skipped.push_back({array.name, "is a structured array; save its fields separately"});
    return;
  }
  const std::string_view order = fieldOf(header, "fortran_order");
  const std::optional<Shape> shape = parseShape(fieldOf(header, "shape"));
  if (descr.size() < 3 || !shape || !(order.starts_with("True") || order.starts_with("False"))) {
    refuse(array.file, fmt::format("'{}' has a damaged .npy header", array.name));
  }
  std::string_view code = descr.substr(1, descr.find(descr[0], 1) - 1);
  const bool bigEndian = code.starts_with('>');
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  const std::optional<ElementType> type = typeOf(code);
  if (!type) {
    dataset.skipped.push_back({array.name, whyNotNumbers(code)});
    return;
  }

  const std::size_t needed = checkedByteCount(*shape, type->size, array.file, array.name);
  if (needed > array.size - offset) {
    refuse(array.file, fmt::format("is truncated: '{}' takes {} bytes, but has {}", array.name,
                                   needed, array.size - offset));
  }
  ByteOpener open = array.data(offset);
  if (order.starts_with("True")) {
    open = fromFortranOrder(open, *shape, type->size);
  }
  if (bigEndian) {
    open = byteSwapped(open, type->size);
  }
  dataset.tensors.push_back({array.name, *shape, *type, open, array.file, array.note});
}

Dataset readNpy(const File& file) {
  Dataset dataset;
  addNpyArray({.file = file.path(),
               .name = file.path().stem(),
               .size = file.stamp().size,
               .head = [&](std::size_t count) { return file.readText(0, count); },
               .data = [&](std::uint64_t offset) { return bytesInFile(file, offset); }},
              dataset);
  return dataset;
}

}  // namespace taper
