#pragma once

// A report is laid out as blocks, in the subset of HTML that browsers and Qt's rich text both know.

#include <QPicture>
#include <QString>

#include "engine/present/chart_size.h"
#include "engine/present/report.h"

namespace taper {

inline constexpr ChartSize kReportChartSize{"report", "", 780, 450, 780.0 / 96, 1560};

struct ReportBlock {
  QString html;
  const Chart* chart = nullptr;  ///< A chart to show above the text, or null.
  bool isHeading = false;        ///< A heading stays on a page with what follows it.
  bool startsPage = false;
  // The chart once it is drawn: as SVG for a web page, or as a picture for print.
  QByteArray svg;
  QPicture picture = QPicture();
};

/// Splits a report into blocks. They point to its charts, so the report must outlive them.
std::vector<ReportBlock> blocksOf(const Report& report, ReportFileType type);

/// Escapes text that may come from the user, so that it is not read as HTML.
QString htmlText(const std::string& text);

}  // namespace taper
