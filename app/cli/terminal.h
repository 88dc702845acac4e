#pragma once

#include <string_view>

#include "app/cli/options.h"
#include "engine/present/json.h"
#include "engine/present/table.h"

namespace taper {

/// Returns a job that Ctrl+C and SIGTERM stop, and that shows its progress if standard error is a
/// terminal. Call it once, before any other thread starts.
Job terminalJob();

/// Sets the few words that follow the percentage in that job's progress line.
void showStep(const std::string& step);

/// Prints one line on standard error.
void printNotice(std::string_view text);

void printSkipped(std::span<const Skipped> skipped);

void printLine(std::string_view text = "");
void printTable(const Table& table);
/// Prints at most `most` rows of a table, and then how many more there are.
void printFirstRows(Table table, std::size_t most);
void printJson(const Json& json);

/// Prints a line such as "Wrote the recipe to …", unless the output is JSON.
void printWritten(const std::string& what, const Path& path, const Options& options);

/// Writes a chart to each `--chart`, and says where.
void writeCharts(const Chart& chart, const Options& options, const CommandContext& context);
/// Adds a run to the `--save-study`, and writes the `--report`. The section is made only if one of
/// those flags is given. Any `tensors` replace the study's own in the same write.
void saveResults(const SectionMaker& make, const Options& options, const CommandContext& context,
                 const Document* tensors = nullptr);

}  // namespace taper
