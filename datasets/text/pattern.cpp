#include "datasets/text/pattern.h"

#include <array>
#include <cctype>

// Without this, Oniguruma's UChar would clash with ICU's.
#define ONIG_ESCAPE_UCHAR_COLLISION
#include <oniguruma.h>

#include "kernels/base/input_error.h"

namespace taper {
namespace {

std::string regexCause(int code, OnigErrorInfo* place = nullptr) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), code, place);
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  [[maybe_unused]] static const int kInitialized = [] {
    OnigEncoding encoding = ONIG_ENCODING_UTF8;
    return onig_initialize(&encoding, 1);
  }();
  const auto* begin = reinterpret_cast<const OnigUChar*>(expression.data());
  OnigRegex regex = nullptr;
  OnigErrorInfo place{};
  if (const int status = onig_new(&regex, begin, begin + expression.size(), ONIG_OPTION_NONE,
                                  ONIG_ENCODING_UTF8, ONIG_SYNTAX_RUBY, &place);
      status != ONIG_NORMAL) {
    throw InputError("a pattern does not compile: " + regexCause(status, &place));
  }
  compiled_.reset(regex, onig_free);
}

Pattern Pattern::literal(std::string_view text) {
  std::string expression;
  for (const unsigned char c : text) {
    expression += c < 0x80 && std::isalnum(c) == 0 ? "\\" : "";
    expression += static_cast<char>(c);
  }
  return Pattern(expression);
}

Pattern Pattern::of(const ConfigFile& step) {
  const std::optional<ConfigFile> pattern = step.section("pattern");
  if (!pattern) {
    step.refuseKey("pattern", "is missing");
  }
  if (!pattern->has("Regex")) {
    return literal(pattern->text("String"));
  }
  const std::string expression = pattern->text("Regex");
  try {
    return Pattern(expression);
  } catch (const InputError& error) {
    refuse(step.path(), error.what());
  }
}

std::vector<Pattern::Piece> Pattern::split(std::string_view text) const {
  const auto freeRegion = [](OnigRegion* own) { onig_region_free(own, 1); };
  const std::unique_ptr<OnigRegion, decltype(freeRegion)> region(onig_region_new());
  const auto* begin = reinterpret_cast<const OnigUChar*>(text.data());
  const OnigUChar* end = begin + text.size();
  std::vector<Piece> pieces;
  std::size_t done = 0;
  const auto cutAt = [&](std::size_t place, bool matches) {
    if (place > done) {
      pieces.push_back({text.substr(done, place - done), matches});
    }
    done = place;
  };
  for (std::size_t from = 0; from < text.size();) {
    const int status =
        onig_search(compiled_.get(), begin, end, begin + from, end, region.get(), ONIG_OPTION_NONE);
    if (status == ONIG_MISMATCH) {
      break;
    }
    if (status < 0) {
      throw InputError("the tokenizer's pattern fails on this text: " + regexCause(status));
    }
    cutAt(region->beg[0], false);
    cutAt(region->end[0], true);
    // After an empty match, the search goes on from the next character.
    const bool isEmpty = region->beg[0] == region->end[0] && done < text.size();
    from = done + (isEmpty ? ONIGENC_MBC_ENC_LEN(ONIG_ENCODING_UTF8, begin + done) : 0);
  }
  cutAt(text.size(), false);
  return pieces;
}

std::string Pattern::replaced(
    std::string_view text, const std::function<std::string(std::string_view)>& replacement) const {
  std::string result;
  for (const Piece& piece : split(text)) {
    result += piece.matches ? replacement(piece.text) : piece.text;
  }
  return result;
}

std::vector<ConfigFile> stepsIn(const ConfigFile& file, const char* key, const char* listKey) {
  const std::optional<ConfigFile> section = file.section(key);
  if (!section) {
    return {};
  }
  return section->text("type") == "Sequence" ? section->sections(listKey) : std::vector{*section};
}

}  // namespace taper
