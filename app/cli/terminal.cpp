#include "app/cli/terminal.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "datasets/io/json_file.h"
#include "engine/present/text.h"
#include "engine/study/study_file.h"
#include "engine/study/study_report.h"

namespace taper {
namespace {

using Clock = std::chrono::steady_clock;

bool progressShown = false;
std::string stepUnderWay;

void put(std::FILE* stream, const std::string& text) {
  if (std::exchange(progressShown, false)) {
    std::fputs("\r\033[K", stderr);
  }
  std::fputs(text.c_str(), stream);
}

/// Returns a token that the first signal stops, so that work can clean up. A second exits at once.
std::stop_token stopOnSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::stop_source source;
  std::thread([signals, source] {
    int received = 0;
    sigwait(&signals, &received);
    source.request_stop();
    sigwait(&signals, &received);
    std::_Exit(130);
  }).detach();
  return source.get_token();
}

std::size_t widthOf(std::string_view text) {
  const auto startsCharacter = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  return std::ranges::count_if(text, startsCharacter);
}

}  // namespace

Job terminalJob() {
  Job job{.stop = stopOnSignals()};
  if (isatty(STDERR_FILENO) != 0) {
    job.onProgress = [last = Clock::now()](double share) mutable {
      if (Clock::now() - last > std::chrono::milliseconds(200)) {
        last = Clock::now();
        put(stderr, fmt::format("{:3.0f}% {}", 100 * share, stepUnderWay));
        progressShown = true;
      }
    };
  }
  return job;
}

void showStep(const std::string& step) {
  stepUnderWay = printableText(step);
}

void printNotice(std::string_view text) {
  std::fflush(stdout);
  put(stderr, "taper: " + printableText(text) + "\n");
}

void printSkipped(std::span<const Skipped> skipped) {
  for (const Skipped& own : skipped) {
    printNotice("skipped " + own.text());
  }
}

void printLine(std::string_view text) {
  put(stdout, printableText(text) + "\n");
}

void printTable(const Table& table) {
  std::vector<TableRow> lines(1);
  for (const Column& column : table.columns) {
    lines[0].cells.push_back({column.title});
  }
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths(table.columns.size());
  for (const TableRow& row : lines) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], widthOf(row.cells[column].text));
    }
  }
  for (const TableRow& row : lines) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string& text = row.cells[column].text;
      const std::string padding(widths[column] - widthOf(text), ' ');
      line += (table.columns[column].numeric ? padding + text : text + padding) + "  ";
    }
    printLine(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void printFirstRows(Table table, std::size_t most) {
  const std::size_t count = table.rows.size();
  table.rows.resize(std::min(count, most));
  printTable(table);
  if (count > most) {
    printLine(fmt::format("and {} more, which --json lists", count - most));
  }
}

void printJson(const Json& json) {
  put(stdout, printableJson(jsonText(json, 2)) + "\n");
}

void printWritten(const std::string& what, const Path& path, const Options& options) {
  if (!options.json) {
    printLine("Wrote " + what + " to " + std::filesystem::absolute(path).string());
  }
}

void writeCharts(const Chart& chart, const Options& options, const CommandContext& context) {
  for (const std::string& path : options.charts) {
    context.job.check();
    context.writeChart(chart, path, chartSizeNamed(options.chartSize));
    printWritten("the chart", path, options);
  }
}

void saveResults(const SectionMaker& make, const Options& options, const CommandContext& context,
                 const Document* tensors) {
  if (options.report.empty() && options.saveStudy.empty()) {
    return;
  }
  const StudyRun run = runOf(make(context.job), context.started, context.job);
  if (!options.saveStudy.empty()) {
    const LogChange add = [&run](RunLog& log) { log.runs.push_back(run); };
    if (tensors != nullptr) {
      saveStudy(*tensors, options.saveStudy, context.job, add);
    } else {
      updateStudy(options.saveStudy, add, context.job);
    }
    printWritten("the run", options.saveStudy, options);
  }
  if (!options.report.empty()) {
    context.writeReport(studyReport({{run}}, {}, options.reportTitle), options.report);
    printWritten("the report", options.report, options);
  }
}

}  // namespace taper
