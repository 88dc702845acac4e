#pragma once

#include <functional>
#include <string>
#include <vector>

#include "datasets/io/file.h"
#include "kernels/base/job.h"

namespace taper {

/// One line of a JSONL file, or one row of a CSV file.
struct TextRecord {
  std::string text;   ///< Valid UTF-8.
  std::string label;  ///< A class's name or number. Empty if the record has none.
  std::size_t line = 0;
};

/// Whether a file's suffix says that it has records: .jsonl, .ndjson, .json, .csv or .tsv.
bool holdsTextRecords(const Path& path);

/// Visits a file's records, in memory that does not grow with their number. Any other file has a
/// record on each line that is not blank. `columns` may name the text's column, and then the
/// label's. Returns the name of the text's column. Throws InputError, which names the line.
std::string forEachTextRecord(const Path& path, const std::vector<std::string>& columns,
                              const Job& job, const std::function<void(const TextRecord&)>& visit);

/// Returns how many bytes at the start are whole UTF-8 characters other than NUL.
std::size_t validUtf8Length(std::string_view text);

}  // namespace taper
