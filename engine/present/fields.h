#pragma once

// A *field* reads and writes a struct's member as text, under one name in flags, files and forms.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/base/ascii.h"

namespace taper {

struct FieldInfo {
  enum class Type : std::uint8_t {
    Text,
    Number,
    Flag,    ///< Its choices are the words for off and for on.
    List,    ///< Its flag may be repeated, which is the same as commas between the values.
    Lines,   ///< Its flag may be repeated, and its text has a line for each value.
    Custom,  ///< The command line has its own syntax for it.
  };

  std::string name;   ///< The name of its flag and of its key in files.
  std::string label;  ///< Its label in the window.
  std::string help;
  std::vector<std::string> choices;  ///< The values that a form offers.
  /// Describes the accepted values in help and errors. It is empty if only the choices are valid.
  std::string values;
  Type type = Type::Text;
  /// The flags that must be given with this one, and those that must not.
  std::vector<std::string> needs;
  std::vector<std::string> excludes;

  std::string accepted() const;
  /// Throws an InputError that names the field, the bad text and the accepted values.
  [[noreturn]] void refuse(std::string_view text) const;
};

/// Maps the names of fields to their values as text.
using FieldTexts = std::map<std::string, std::string>;

template <class Owner>
struct Field {
  FieldInfo info;
  /// Returns the member as text, which is empty for an optional member that is not set.
  std::function<std::string(const Owner&)> get;
  /// Sets the member from text. For invalid text, it returns false and changes nothing.
  std::function<bool(Owner&, std::string_view)> parse;
  /// Copies an optional member if `from` has it set. Other members have no such function.
  std::function<void(const Owner& from, Owner& to)> overlay;

  bool isSet(const Owner& owner) const { return !get(owner).empty(); }
  /// Sets the member from text. Throws InputError if the text is invalid.
  void set(Owner& owner, std::string_view text) const {
    if (!parse(owner, text)) {
      info.refuse(text);
    }
  }
};

/// Returns the shortest text that reads back as the same number.
std::string exactText(double number);
std::string exactText(float number);
std::string rangeText(bool whole, double least, double most);

template <class Owner, class Number>
Field<Owner> numberField(Number Owner::* member, double least, double most, FieldInfo info) {
  info.values = rangeText(std::is_integral_v<Number>, least, most);
  const auto get = [member](const Owner& owner) {
    if constexpr (std::is_integral_v<Number>) {
      return std::to_string(owner.*member);
    } else {
      return exactText(owner.*member);
    }
  };
  const auto parse = [=](Owner& owner, std::string_view text) {
    const std::optional<Number> number = parseNumber<Number>(text);
    const bool valid =
        number && *number >= static_cast<Number>(least) && *number <= static_cast<Number>(most);
    owner.*member = valid ? *number : owner.*member;
    return valid;
  };
  return {std::move(info), get, parse};
}

/// Makes a field for a count whose default depends on other things. Unset, it is 0 with empty text.
template <class Owner, class Count>
Field<Owner> countField(Count Owner::* member, double least, double most, FieldInfo info) {
  const Field<Owner> number = numberField(member, least, most, std::move(info));
  const auto get = [=](const Owner& owner) { return owner.*member == 0 ? "" : number.get(owner); };
  const auto parse = [=](Owner& owner, std::string_view text) {
    owner.*member = text.empty() ? 0 : owner.*member;
    return text.empty() || number.parse(owner, text);
  };
  return {number.info, get, parse};
}

/// Makes a field for an enumeration or a bool, whose values are in the order of `info.choices`.
template <class Owner, class Choice>
Field<Owner> choiceField(Choice Owner::* member, const FieldInfo& info) {
  const auto get = [member, names = info.choices](const Owner& owner) {
    return names.at(static_cast<std::size_t>(owner.*member));
  };
  const auto parse = [member, names = info.choices](Owner& owner, std::string_view text) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (names[index] == text) {
        owner.*member = static_cast<Choice>(index);
        return true;
      }
    }
    return false;
  };
  return {info, get, parse};
}

/// Makes a field for a bool that the command line switches on with a bare flag.
template <class Owner>
Field<Owner> flagField(bool Owner::* member, FieldInfo info) {
  info.type = FieldInfo::Type::Flag;
  info.choices = info.choices.empty() ? std::vector<std::string>{"false", "true"} : info.choices;
  return choiceField(member, info);
}

/// Makes a field for an optional member. `read` returns nothing for invalid text.
template <class Owner, class Value, class Read, class Write>
Field<Owner> optionalField(std::optional<Value> Owner::* member, Read read, Write write,
                           const FieldInfo& info) {
  const auto get = [member, write = std::move(write)](const Owner& owner) {
    return owner.*member ? std::string(write(*(owner.*member))) : "";
  };
  const auto parse = [member, read = std::move(read)](Owner& owner, std::string_view text) {
    const std::optional<Value> value = read(text);
    owner.*member = value ? value : owner.*member;
    return value.has_value();
  };
  const auto overlay = [member](const Owner& from, Owner& to) {
    to.*member = from.*member ? from.*member : to.*member;
  };
  return {info, get, parse, overlay};
}

/// Splits a list into its parts, trims the spaces around them, and drops the empty ones.
std::vector<std::string> splitList(std::string_view text, std::string_view separators = ", ");

/// Makes a field of the type List or Lines. `read` returns nothing for an invalid entry.
template <class Owner, class Value, class Read, class Write>
Field<Owner> vectorField(std::vector<Value> Owner::* member, Read read, Write write,
                         const FieldInfo& info) {
  const bool inLines = info.type == FieldInfo::Type::Lines;
  const auto get = [=](const Owner& owner) {
    std::string text;
    for (const Value& value : owner.*member) {
      text += (text.empty() ? "" : inLines ? "\n" : ",") + write(value);
    }
    return text;
  };
  const auto parse = [=](Owner& owner, std::string_view text) {
    std::vector<Value> values;
    for (const std::string& part : splitList(text, inLines ? "\n" : ", ")) {
      const std::optional<Value> value = read(part);
      if (!value) {
        return false;
      }
      values.push_back(*value);
    }
    owner.*member = values;
    return true;
  };
  return {info, get, parse};
}

/// Makes a field for a set of whole numbers, kept in rising order if `sorts`. It may be empty only
/// if the member is empty by default.
template <class Owner, class Count>
Field<Owner> countsField(std::vector<Count> Owner::* member, Count least, Count most, bool sorts,
                         FieldInfo info) {
  info.type = FieldInfo::Type::List;
  const auto read = [=](std::string_view text) {
    const std::optional<Count> count = parseNumber<Count>(text);
    return count >= least && count <= most ? count : std::nullopt;
  };
  Field<Owner> field = vectorField(member, read, [](Count n) { return std::to_string(n); }, info);
  field.parse = [=, parseAll = field.parse](Owner& owner, std::string_view text) {
    if ((splitList(text).empty() && !(Owner().*member).empty()) || !parseAll(owner, text)) {
      return false;
    }
    std::set<Count> seen;
    std::erase_if(owner.*member, [&seen](Count count) { return !seen.insert(count).second; });
    owner.*member = sorts ? std::vector(seen.begin(), seen.end()) : owner.*member;
    return true;
  };
  return field;
}

/// Makes a field for a string or a path.
template <class Owner, class Text>
Field<Owner> textField(Text Owner::* member, const FieldInfo& info) {
  const auto parse = [member](Owner& owner, std::string_view text) {
    owner.*member = text;
    return true;
  };
  return {info, [member](const Owner& owner) { return std::string(owner.*member); }, parse};
}

[[noreturn]] void refuseFieldName(std::string_view name, const std::vector<FieldInfo>& fields);

template <class Owner>
struct Fields {
  std::vector<Field<Owner>> all;

  std::vector<FieldInfo> infos() const {
    std::vector<FieldInfo> result;
    result.reserve(all.size());
    for (const Field<Owner>& field : all) {
      result.push_back(field.info);
    }
    return result;
  }

  /// Returns the field of this name. Throws InputError if there is none.
  const Field<Owner>& named(std::string_view name) const {
    for (const Field<Owner>& field : all) {
      if (field.info.name == name) {
        return field;
      }
    }
    refuseFieldName(name, infos());
  }
  const FieldInfo& infoOf(std::string_view name) const { return named(name).info; }
  bool has(std::string_view name) const {
    return std::ranges::any_of(
        all, [name](const Field<Owner>& field) { return field.info.name == name; });
  }

  FieldTexts textsOf(const Owner& owner) const {
    FieldTexts texts;
    for (const Field<Owner>& field : all) {
      texts[field.info.name] = field.get(owner);
    }
    return texts;
  }

  /// Returns `owner` with the named fields set. Throws InputError for an invalid name or text.
  Owner with(Owner owner, const FieldTexts& texts) const {
    for (const auto& [name, text] : texts) {
      named(name);
    }
    for (const Field<Owner>& field : all) {
      if (const auto given = texts.find(field.info.name); given != texts.end()) {
        field.set(owner, given->second);
      }
    }
    return owner;
  }
};

}  // namespace taper
