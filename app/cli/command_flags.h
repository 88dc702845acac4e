#pragma once

// These functions add the flags that several commands share, so that each means the same in all.

#include <CLI/CLI.hpp>

#include "app/cli/options.h"
#include "engine/recipe/recipe_choices.h"

namespace taper {

/// Adds a flag that can be repeated, and that takes one value each time.
CLI::Option* addRepeated(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& values, const std::string& type,
                         const std::string& help);

void addReadAs(CLI::App& command, Options& options);
void addSelection(CLI::App& command, Options& options);
void addSettings(CLI::App& command, Options& options, const std::vector<std::string>& names);
void addQuantizationFlags(CLI::App& command, Options& options);
void addQuantization(CLI::App& command, Options& options);
void addDeviceName(CLI::App& command, Options& options);
void addCpu(CLI::App& command, Options& options);
void addDevice(CLI::App& command, Options& options);
void addOnePath(CLI::App& command, Options& options, const char* name, const char* help);
void addOverwrite(CLI::App& command, Options& options);
void addChart(CLI::App& command, Options& options);
void addReportTitle(CLI::App& command, Options& options, CLI::Option* file);
void addSaveStudy(CLI::App& command, Options& options);
void addRivals(CLI::App& command, Options& options);

/// Adds the chart, report and study flags of a command that has several charts, which `names`
/// lists.
void addExports(CLI::App& command, Options& options, std::span<const std::string_view> names,
                const std::string& remark);

/// Adds a flag for each field but the custom ones. Values go to `texts`; the help shows `defaults`.
void addFields(CLI::App& command, FieldTexts& texts, const std::vector<FieldInfo>& fields,
               const FieldTexts& defaults, const std::string& group);

/// Adds the flags of a command that compares several recipes in a network.
void addRecipes(CLI::App& command, Options& options, const std::string& byDefault,
                RecipeUse use = RecipeUse::Training);

}  // namespace taper
