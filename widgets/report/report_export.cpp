#include "widgets/report/report_export.h"

#include "datasets/io/atomic_file.h"
#include "widgets/report/report_pdf.h"

namespace taper {
namespace {

constexpr const char* kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="Taper">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1F2328; background: white;
       max-width: 880px; margin: 48px auto; padding: 0 20px; overflow-wrap: break-word }
h1 { font-size: 30px; line-height: 1.2; margin: 0 }
h2 { font-size: 23px; margin: 56px 0 0; padding-top: 20px; border-top: 1px solid #D0D7DE }
h2.first { margin-top: 20px }
h2.page { break-before: page }
h3 { font-size: 16px; margin: 28px 0 6px }
a { color: #0969DA }
li { margin: 5px 0 }
ul { padding-left: 22px }
.origin, .scope, .notes { color: #57606A; font-size: 14px; margin: 4px 0 }
.summary { background: #F0F6FC; border-radius: 8px; padding: 12px 20px 12px 36px }
.findings .first { font-weight: 600 }
.wide { overflow-x: auto }
table { font-size: 13.5px; font-variant-numeric: tabular-nums; border-bottom: 1px solid #D0D7DE }
th { border-bottom: 1px solid #57606A; vertical-align: bottom }
th, td { padding: 3px 8px }
td.number { white-space: nowrap }
td.name { overflow-wrap: anywhere; min-width: 6em }
figure { margin: 28px 0; break-inside: avoid }
img { width: 100% }
.recipe { font-size: 14px; margin: 12px 0 4px }
.command { font: 12px/1.5 ui-monospace, monospace; color: #57606A; background: #F6F8FA;
           border-radius: 6px; padding: 6px 10px; margin: 4px 0; white-space: pre-wrap;
           user-select: all }
</style>
)";

QByteArray reportHtml(const std::string& title, const std::vector<ReportBlock>& blocks) {
  QString html = kPageHead + ("<title>" + htmlText(title) + "</title>\n");
  for (const ReportBlock& block : blocks) {
    if (block.chart == nullptr) {
      html += block.html;
    } else {
      html += "<figure><img alt=\"" + htmlText(block.chart->title) +
              "\" src=\"data:image/svg+xml;base64," + block.svg.toBase64() + "\">\n<figcaption>" +
              block.html + "</figcaption></figure>\n";
    }
  }
  return (html + "</html>\n").toUtf8();
}

}  // namespace

void exportReport(const Report& report, const Path& path, const OnGuiThread& onGuiThread) {
  const ReportFileType type = reportFileType(path);
  std::vector<ReportBlock> blocks = blocksOf(report, type);
  for (ReportBlock& block : blocks) {
    if (block.chart != nullptr && type == ReportFileType::Pdf) {
      onGuiThread([&block] { block.picture = chartPicture(*block.chart, kReportChartSize); });
    } else if (block.chart != nullptr) {
      onGuiThread([&block] { block.svg = chartSvg(*block.chart, kReportChartSize); });
    }
  }
  const auto encode = type == ReportFileType::Pdf ? reportPdf : reportHtml;
  writeWholeFile(path, encode(report.title, blocks).toStdString());
}

}  // namespace taper
