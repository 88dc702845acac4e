#include "engine/compare/compare_request.h"

#include <cmath>

#include <fmt/format.h>

#include "engine/recipe/recipe_choices.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using CompareField = Field<CompareRequest>;

constexpr std::string_view kByType = "by type";

CompareField toleranceField(std::optional<double> CompareRequest::* member, FieldInfo info) {
  info.choices = {std::string(kByType), "1e-3", "1e-4", "1e-6", "0"};
  info.values = "a number that is not negative";
  const auto get = [member](const CompareRequest& request) {
    return request.*member ? exactText(*(request.*member)) : std::string(kByType);
  };
  const auto parse = [member](CompareRequest& request, std::string_view text) {
    const std::optional<double> number = parseNumber<double>(text);
    const bool valid = number ? *number >= 0 && std::isfinite(*number) : text == kByType;
    request.*member = valid ? number : request.*member;
    return valid;
  };
  return {std::move(info), get, parse};
}

/// The field's first choice stands for no format.
CompareField formatField(const Format* CompareRequest::* member, bool (*accepts)(const Format&),
                         const FieldInfo& info) {
  const auto get = [member, none = info.choices.front()](const CompareRequest& request) {
    return request.*member != nullptr ? (request.*member)->name : none;
  };
  const auto parse = [=, none = info.choices.front()](CompareRequest& request,
                                                      std::string_view text) {
    const Format* format = text == none ? nullptr : &formatNamed(text);
    const bool valid = format == nullptr || accepts(*format);
    request.*member = valid ? format : request.*member;
    return valid;
  };
  return {info, get, parse};
}

CompareField listField(std::vector<std::string> CompareRequest::* member, const FieldInfo& info) {
  const auto get = [member](const CompareRequest& request) {
    return fmt::to_string(fmt::join(request.*member, " "));
  };
  const auto parse = [member](CompareRequest& request, std::string_view text) {
    request.*member = splitList(text, " ");
    return true;
  };
  return {info, get, parse};
}

CompareField customFlag(CompareField field) {
  field.info.type = FieldInfo::Type::Custom;
  return field;
}

CompareField rawField() {
  const auto get = [](const CompareRequest& request) {
    return request.raw ? request.raw->text() : "";
  };
  const auto parse = [](CompareRequest& request, std::string_view text) {
    request.raw = text.empty() ? std::nullopt : std::optional(RawLayout::parse(text));
    return true;
  };
  return {{"raw",
           "Raw bytes",
           "The layout of files that are only bytes",
           {"", "hif8", "fp16,shape=-1x128"},
           "a type, which a shape, an offset, strides and an order may follow"},
          get,
          parse};
}

CompareField quantizerField() {
  const auto get = [](const CompareRequest& request) {
    return request.quantizer ? request.quantizer->name : "no";
  };
  const auto parse = [](CompareRequest& request, std::string_view text) {
    request.quantizer.reset();
    if (text != "no") {
      request.quantizer = recipeWithChoices(std::string(text));
      request.quantizer->name = text;
    }
    return true;
  };
  return {
      {"quantize",
       "Quantize first",
       "Take the reference as a quantizer's input, and check the other's codes against this recipe",
       {"no", "hif8", "hif8-cast", "e4m3-cast", "fp8,scale=16"},
       "a recipe, which changes may follow"},
      get,
      parse};
}

}  // namespace

const Fields<CompareRequest>& compareFields() {
  using Request = CompareRequest;
  static const Fields<Request> kFields{{
      toleranceField(&Request::atol,
                     {"atol", "Absolute tolerance",
                      "A value passes within atol + rtol · |reference|. By default both follow the "
                      "type and the tensor's magnitude; if one is given, the other is 0"}),
      toleranceField(&Request::rtol, {"rtol", "Relative tolerance", "See the absolute tolerance"}),
      formatField(&Request::precision, [](const Format&) { return true; },
                  {"precision",
                   "Computed in",
                   "The type whose tolerance applies, for runs that were saved in a wider one",
                   {"as stored", "fp32", "tf32", "fp16", "bf16"},
                   "a format, such as bf16"}),
      numberField(
          &Request::patience, 0, 86'400,
          {"wait", "Wait (s)", "For a file that is still being written", {"0", "30", "300"}}),
      customFlag(listField(&Request::patterns, {"tensors",
                                                "Tensors",
                                                "Only the names that match",
                                                {"", "*.output", "*.grad"},
                                                "patterns, with spaces between them"})),
      customFlag(
          listField(&Request::renames, {"rename",
                                        "Rename",
                                        "Pairs the names that differ. FROM is a regular expression",
                                        {},
                                        "rules such as layers=blocks, with spaces between them"})),
      customFlag(formatField(&Request::readAs, canReadAs,
                             {"as",
                              "Read codes as",
                              "For untyped codes, and integers as wide",
                              {"stored", "hif8", "e4m3", "e5m2", "bf16"},
                              "a format of 8 or 16 bits"})),
      customFlag(rawField()),
      customFlag(
          choiceField(&Request::asStored, {"stored",
                                           "Quantized files",
                                           "What is compared of a checkpoint that is quantized",
                                           {"real values", "codes and scales"}})),
      customFlag(quantizerField()),
      flagField(&Request::strict, {"strict",
                                   "No partner",
                                   "Fail if a tensor or a sample has no partner",
                                   {"is listed", "fails"}}),
      flagField(
          &Request::partial,
          {"partial",
           "Part of a run",
           "Let it pass on the part that both runs have, though the rest is missing, unread or NaN",
           {"is incomplete", "may pass"},
           "",
           FieldInfo::Type::Flag,
           {},
           {"--strict"}}),
      flagField(&Request::selfCheck,
                {"self-check",
                 "Self-check",
                 "Alter one value of a copy, and confirm that the comparison catches it",
                 {"off", "on"}}),
  }};
  return kFields;
}

}  // namespace taper
