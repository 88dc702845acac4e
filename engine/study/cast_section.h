#pragma once

#include "datasets/open/open_dataset.h"
#include "engine/present/report.h"
#include "engine/quantize/cast.h"

namespace taper {

Table castTable(const CastResult& result);

/// Says in a line what was written.
std::string castSummary(const CastResult& result, const Path& output);

Json toJson(const CastResult& result, const Path& output);

/// `patterns` are those that chose the request's tensors.
ReportSection castSection(const Sources& sources, const CastRequest& request,
                          const std::vector<std::string>& patterns, const CastResult& result);

}  // namespace taper
