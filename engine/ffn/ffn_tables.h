#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ffn/ffn_result.h"
#include "engine/ffn/ffn_sweep.h"
#include "engine/present/json.h"
#include "engine/present/report.h"
#include "engine/present/table.h"
#include "engine/study/study.h"

namespace taper {

/// Returns a row for each variant at `tokens`, or without that, a row for each measurement.
Table variantsTable(const FfnSweep& sweep, std::optional<std::size_t> tokens);

/// Returns a row for each token count, with the gains from precision, fusion and skipping.
Table gainsTable(const FfnSweep& sweep);

/// Returns a row for each measurement of a forward and backward pass.
Table backwardTable(const FfnSweep& sweep);

/// Lists the code path and tiling of each variant, merging adjacent token counts that share them.
Table plansTable(const FfnSweep& sweep);

Table blocksTable(const Dataset& dataset, const std::vector<BlockChoice>& blocks);

/// Returns text like "Llama 7B's shape, synthetic weights · 4096×11008 SwiGLU · synthetic input".
std::string sweepTitle(const FfnSweep& sweep);
/// Describes the device, its ceilings and the leading recipe, then adds the sweep's own notes.
std::vector<std::string> sweepNotes(const FfnSweep& sweep);

Json toJson(const FfnSweep& sweep);

/// The sweep must have a measurement.
ReportSection ffnSection(const Document& document, const FfnRequest& request,
                         const FfnSweep& sweep);

/// Returns the section's main finding.
std::string ffnHeadline(const FfnSweep& sweep);

}  // namespace taper
