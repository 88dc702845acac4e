#include "widgets/report/report_blocks.h"

#include <QRegularExpression>

#include "widgets/style/qt_text.h"

namespace taper {
namespace {

QString element(const QString& tag, const QString& content, const QString& kind = "") {
  return "<" + tag + (kind.isEmpty() ? "" : " class=\"" + kind + "\"") + ">" + content + "</" +
         tag + ">\n";
}

ReportBlock headingBlock(const QString& html) {
  return {html, nullptr, true};
}

QString listHtml(const std::vector<std::string>& items, const QString& kind) {
  QString html;
  for (const std::string& item : items) {
    html += element("li", htmlText(item), &item == items.data() ? "first" : "");
  }
  return element("ul", html, kind);
}

QString tableHtml(const Table& table) {
  const auto kindOf = [&](std::size_t column) {
    return QString(table.columns[column].numeric ? "number" : "name");
  };
  QString html = "<div class=\"wide\"><table width=\"100%\" cellspacing=\"0\">\n<tr>";
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const Column& own = table.columns[column];
    html += "<th class=\"" + kindOf(column) + "\" align=\"" + (own.numeric ? "right" : "left") +
            "\" title=\"" + htmlText(own.meaning) + "\">" + htmlText(own.title) + "</th>";
  }
  html += "</tr>\n";
  for (const TableRow& row : table.rows) {
    html += (&row - table.rows.data()) % 2 == 0 ? "<tr>" : "<tr bgcolor=\"#F6F8FA\">";
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      html += "<td class=\"" + kindOf(column) + "\" align=\"" +
              (table.columns[column].numeric ? "right" : "left") + "\">" +
              htmlText(row.cells[column].text) + "</td>";
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

/// For PDF, breaks a long command with backslashes. A browser wraps it and still copies one line.
QString commandHtml(const std::string& command, ReportFileType type) {
  constexpr std::size_t kWidth = 118;
  QStringList lines;
  std::size_t start = 0;
  std::size_t lastFlag = 0;
  bool isQuoted = false;
  for (std::size_t at = 0; at < command.size() && type == ReportFileType::Pdf; ++at) {
    const bool isEscaped = !isQuoted && at > 0 && command[at - 1] == '\\';
    isQuoted ^= command[at] == '\'' && !isEscaped;
    lastFlag = !isQuoted && command.compare(at, 3, " --") == 0 ? at : lastFlag;
    if (at - start >= kWidth && lastFlag > start) {
      lines << htmlText(command.substr(start, lastFlag - start));
      start = lastFlag;
    }
  }
  lines << htmlText(command.substr(start));
  return element("p", lines.join(" \\<br>"), "command");
}

QString recipeHtml(const ShownRecipe& recipe, ReportFileType type) {
  constexpr qsizetype kLongestShown = 2000;
  const QString json = QString::fromStdString(recipe.json);
  const QString oneLine = QString(json).replace(QRegularExpression("\n *"), " ").trimmed();
  QString html = "<b>" + htmlText(recipe.title) + "</b>";
  const QString file = htmlText(recipe.file);
  if (!file.isEmpty()) {
    html += type == ReportFileType::Pdf ? ", as the file " + file
                                        : ", as the file <a download=\"" + file +
                                              "\" href=\"data:application/json;base64," +
                                              json.toUtf8().toBase64() + "\">" + file + "</a>";
  }
  if (oneLine.size() <= kLongestShown) {
    return element("p", html, "recipe") + element("p", htmlText(oneLine.toStdString()), "command");
  }
  const char* remark =
      type == ReportFileType::Pdf ? ". It is too long to print; a report in HTML carries it." : "";
  return element("p", html + remark, "recipe");
}

void addSection(const ReportSection& section, bool isTitled, ReportFileType type,
                std::vector<ReportBlock>& blocks) {
  blocks.push_back(headingBlock((isTitled ? element("h2", htmlText(section.title)) : "") +
                                element("p", htmlText(section.scope), "scope")));
  blocks.push_back({listHtml(section.findings, "findings")});
  const auto addTables = [&](std::span<const TitledTable> tables) {
    for (const TitledTable& own : tables) {
      blocks.push_back({element("h3", htmlText(own.title)) + tableHtml(own.table)});
    }
  };
  // The first table is a summary, so it precedes the charts. The reference tables follow them.
  const std::size_t leading = std::min<std::size_t>(section.tables.size(), 1);
  addTables(std::span(section.tables).first(leading));
  for (const Figure& figure : section.figures) {
    blocks.push_back({commandHtml(figure.command, type), &figure.chart});
  }
  addTables(std::span(section.tables).subspan(leading));
  blocks.push_back({element("h3", "How these figures came about") +
                    listHtml(section.notes, "notes") + commandHtml(section.command, type)});
  if (!section.recipes.empty()) {
    blocks.push_back(headingBlock(element("h3", "Recipes")));
  }
  for (const ShownRecipe& recipe : section.recipes) {
    blocks.push_back({recipeHtml(recipe, type)});
  }
}

void addRecommendation(const ReportSection& section, ReportFileType type,
                       std::vector<ReportBlock>& blocks) {
  blocks.push_back(
      {element("h2", htmlText(section.title), "first") + listHtml(section.findings, "findings")});
  blocks.push_back({tableHtml(section.tables.at(0).table) + listHtml(section.notes, "notes")});
  blocks.push_back({element("h3", "To make the checkpoint") + commandHtml(section.command, type)});
  if (const ShownRecipe& recipe = section.recipes.at(0); !recipe.file.empty()) {
    blocks.push_back({recipeHtml(recipe, type)});
  }
  blocks.push_back(headingBlock(element("h2", "Evidence", "page")));
  blocks.back().startsPage = true;
}

}  // namespace

QString htmlText(const std::string& text) {
  return qtText(text).toHtmlEscaped();
}

std::vector<ReportBlock> blocksOf(const Report& report, ReportFileType type) {
  std::vector blocks{headingBlock(element("h1", htmlText(report.title)) +
                                  element("p", htmlText(report.origin), "origin"))};
  if (report.recommendation) {
    addRecommendation(*report.recommendation, type, blocks);
  }
  if (report.sections.size() > 1) {
    QString summary;
    for (const ReportSection& section : report.sections) {
      summary += element(
          "li", "<b>" + htmlText(section.title) + ".</b> " + htmlText(section.findings.front()));
    }
    blocks.push_back({element("ul", summary, "summary")});
  }
  if (!report.runs.rows.empty()) {
    blocks.push_back({element("h3", "Every run") + tableHtml(report.runs)});
  }
  for (const ReportSection& section : report.sections) {
    addSection(section, section.title != report.title, type, blocks);
  }
  return blocks;
}

}  // namespace taper
