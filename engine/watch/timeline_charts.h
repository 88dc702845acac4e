#pragma once

#include <array>
#include <string_view>

#include "engine/present/chart.h"
#include "engine/present/report.h"
#include "engine/present/table.h"
#include "engine/watch/timeline.h"

namespace taper {

/// The last kind is a `precisionChart` of one step.
enum class TimelineChartKind : std::uint8_t { Amax, Scale, Error, Precision };

/// The names of the kinds on the command line, indexed by TimelineChartKind.
inline constexpr std::array<std::string_view, 4> kTimelineChartNames{"amax", "scales", "errors",
                                                                     "precision"};

/// Makes a chart of one of the first three kinds, with a ring at the `marked` step.
Chart timelineChart(const Timeline& timeline, TimelineChartKind kind,
                    std::optional<std::size_t> marked = {});

/// Returns a table with a row for each dump.
Table timelineTable(const Timeline& timeline);

ReportSection timelineSection(const Path& folder, const std::vector<Recipe>& recipes,
                              const Timeline& timeline);

/// Returns the section's main finding.
std::string timelineHeadline(const Timeline& timeline);

}  // namespace taper
