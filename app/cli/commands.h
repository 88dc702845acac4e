#pragma once

// Each command makes an engine call and prints its result. docs/commands.md lists the JSON keys.

#include "app/cli/options.h"

namespace taper {

/// A command throws this after it has printed why its check failed. The exit status is then 1.
class CheckFailed : public std::exception {};

void runList(const Options& options, const CommandContext& context);
void runAnalyze(const Options& options, const CommandContext& context);
void runReport(const Options& options, const CommandContext& context);
void runScan(const Options& options, const CommandContext& context);
void runMerge(const Options& options, const CommandContext& context);
void runCast(const Options& options, const CommandContext& context);
void runFfn(const Options& options, const CommandContext& context);
void runTrain(const Options& options, const CommandContext& context);
void runMemory(const Options& options, const CommandContext& context);
void runEval(const Options& options, const CommandContext& context);
void runTune(const Options& options, const CommandContext& context);
void runExport(const Options& options, const CommandContext& context);
void runTokenize(const Options& options, const CommandContext& context);
void runCompare(const Options& options, const CommandContext& context);
void runRerun(const Options& options, const CommandContext& context);
void runTimeline(const Options& options, const CommandContext& context);
void runFormats(const Options& options, const CommandContext& context);
void runBench(const Options& options, const CommandContext& context);
void runDoctor(const Options& options, const CommandContext& context);

}  // namespace taper
