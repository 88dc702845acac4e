#include "engine/present/local_paths.h"

#include <set>

#include "datasets/io/short_paths.h"

namespace taper {
namespace {

/// Erases a folder only where a path can start, so that the folder "data" leaves "my-data/x" whole.
void eraseFolder(std::string& text, const std::string& folder) {
  for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
    if (at == 0 || std::string_view(" '\"(=").find(text[at - 1]) != std::string_view::npos) {
      text.erase(at, folder.size());
    } else {
      ++at;
    }
  }
}

void addTextsOf(Chart& chart, std::vector<std::string*>& texts) {
  texts.insert(texts.end(), {&chart.title, &chart.subtitle, &chart.message, &chart.x.title});
  for (Axis* axis : {&chart.x, &chart.y}) {
    for (std::string& category : axis->categories) {
      texts.push_back(&category);
    }
  }
  for (Series& series : chart.series) {
    texts.push_back(&series.name);
  }
}

void addTextsOf(Table& table, std::vector<std::string*>& texts) {
  for (TableRow& row : table.rows) {
    for (Cell& cell : row.cells) {
      texts.push_back(&cell.text);
    }
  }
}

std::vector<std::string*> textsIn(ReportSection& section) {
  std::vector<std::string*> texts{&section.title, &section.scope, &section.result};
  for (std::vector<std::string>* lines : {&section.findings, &section.notes}) {
    for (std::string& line : *lines) {
      texts.push_back(&line);
    }
  }
  addTextsOf(section.outcomes, texts);
  for (TitledTable& titled : section.tables) {
    addTextsOf(titled.table, texts);
  }
  if (section.contest) {
    for (Entrant& entrant : section.contest->entrants) {
      texts.push_back(&entrant.name);
    }
  }
  for (Figure& figure : section.figures) {
    addTextsOf(figure.chart, texts);
  }
  for (ShownRecipe& recipe : section.recipes) {
    texts.insert(texts.end(), {&recipe.title, &recipe.json});
  }
  return texts;
}

}  // namespace

void hideLocalFolders(ReportSection& section) {
  // In reverse order, a folder comes before those that contain it.
  std::set<std::string, std::greater<>> folders;
  const std::vector<Path> shown = shownPaths(section.inputs);
  for (std::size_t index = 0; index < shown.size(); ++index) {
    Path folder = fullPath(section.inputs[index]);
    for (const Path& part : shown[index].lexically_normal()) {
      folder = part.empty() || part == "." || part == ".." ? folder : folder.parent_path();
    }
    if (folder.has_relative_path()) {
      folders.insert(folder / "");
    }
  }
  for (std::string* text : textsIn(section)) {
    for (const std::string& folder : folders) {
      eraseFolder(*text, folder);
    }
  }
}

}  // namespace taper
