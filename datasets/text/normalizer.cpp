#include "datasets/text/normalizer.h"

#include <map>

#include <unicode/locid.h>
#include <unicode/unistr.h>
#include <utf8proc.h>

#include "datasets/text/pattern.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

std::string inUnicodeForm(int form, std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(bytes, std::free);
  if (size < 0) {
    throw InputError(std::string("the text cannot be normalized: ") + utf8proc_errmsg(size));
  }
  return {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)};
}

/// Goes a character at a time, as the tokenizers library does, so that a final Σ becomes σ too.
std::string inLowerCase(std::string_view text) {
  std::string result;
  forEachCharacter(text, [&result](std::string_view character) {
    icu::UnicodeString::fromUTF8(character).toLower(icu::Locale::getRoot()).toUTF8String(result);
  });
  return result;
}

}  // namespace

void forEachCharacter(std::string_view text, const std::function<void(std::string_view)>& visit) {
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    for (++end; end < text.size() && (text[end] & 0xC0) == 0x80;) {
      ++end;
    }
    visit(text.substr(begin, end - begin));
  }
}

Normalizer::Normalizer(const ConfigFile& file) {
  static const std::map<std::string, int> kForms{{"NFC", UTF8PROC_COMPOSE},
                                                 {"NFD", UTF8PROC_DECOMPOSE},
                                                 {"NFKC", UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
                                                 {"NFKD", UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT}};
  for (const ConfigFile& step : stepsIn(file, "normalizer", "normalizers")) {
    const std::string type = step.text("type");
    if (kForms.contains(type)) {
      steps_.push_back({std::bind_front(inUnicodeForm, kForms.at(type))});
    } else if (type == "Lowercase") {
      steps_.push_back({inLowerCase});
    } else if (type == "StripAccents") {
      addReplacement(R"(\p{M})", "");
    } else if (type == "Prepend") {
      steps_.push_back({[prefix = step.text("prepend")](std::string_view text) {
                          return text.empty() ? "" : prefix + std::string(text);
                        },
                        true});
    } else if (type == "Replace") {
      const auto replace = [pattern = Pattern::of(step), content = step.text("content")](
                               std::string_view text) { return pattern.replaced(text, content); };
      steps_.push_back({replace});
    } else if (type == "BertNormalizer") {
      addBertSteps(step);
    } else {
      step.refuseOption("type");
    }
  }
}

void Normalizer::addReplacement(const char* expression, const std::string& replacement) {
  steps_.push_back({[=, pattern = Pattern(expression)](std::string_view text) {
    return pattern.replaced(text, replacement);
  }});
}

void Normalizer::addBertSteps(const ConfigFile& step) {
  if (step.flag("clean_text", true)) {
    addReplacement(R"([\x{FFFD}\p{Cc}\p{Cf}\p{Co}&&[^\t\n\r]])", "");
    addReplacement(R"([\s&&[^ ]])", " ");
  }
  if (step.flag("handle_chinese_chars", true)) {
    const Pattern ideograph(
        R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
        R"(\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}])");
    steps_.push_back({[ideograph](std::string_view text) {
      return ideograph.replaced(text,
                                [](std::string_view own) { return " " + std::string(own) + " "; });
    }});
  }
  const bool lowers = step.flag("lowercase", true);
  if (step.flag("strip_accents", lowers)) {
    steps_.push_back({std::bind_front(inUnicodeForm, UTF8PROC_DECOMPOSE)});
    addReplacement(R"(\p{Mn})", "");
  }
  if (lowers) {
    steps_.push_back({inLowerCase});
  }
}

std::string Normalizer::apply(std::string_view text, bool continues) const {
  std::string result(text);
  for (const Step& step : steps_) {
    if (!step.prepends || !continues) {
      result = step.rewrite(result);
    }
  }
  return result;
}

}  // namespace taper
