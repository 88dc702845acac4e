#include "datasets/io/byte_cursor.h"

#include <fmt/core.h>

namespace taper {

void ByteCursor::require(std::uint64_t count, std::size_t sizeOfEach) const {
  if (count > left() / sizeOfEach) {
    refuse(file_, fmt::format("is truncated or damaged: what starts at byte {} does not fit in the "
                              "{} bytes that follow",
                              position_, left()));
  }
}

void ByteCursor::skip(std::uint64_t count, std::size_t sizeOfEach) {
  require(count, sizeOfEach);
  position_ += count * sizeOfEach;
}

std::string ByteCursor::text(std::uint64_t count, std::size_t most) {
  require(count, 1);
  std::string text(std::min<std::uint64_t>(count, most), '\0');
  std::ranges::generate(text, [this] { return static_cast<char>(byte()); });
  position_ += count - text.size();
  return text;
}

void ByteCursor::moveWindow() {
  constexpr std::uint64_t kWindow = 1U << 14;
  job_.check();
  require(1, 1);
  windowStart_ = position_;
  window_ = bytes_->read({position_, position_ + std::min(left(), kWindow)}, scratch_);
}

}  // namespace taper
