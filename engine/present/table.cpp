#include "engine/present/table.h"

#include <algorithm>

namespace taper {

Table Table::narrowedTo(const std::vector<std::string>& titles) const {
  Table narrow{{}, rows};
  for (TableRow& row : narrow.rows) {
    row.cells.clear();
  }
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (column == 0 || std::ranges::count(titles, columns[column].title) > 0) {
      narrow.columns.push_back(columns[column]);
      for (std::size_t row = 0; row < rows.size(); ++row) {
        narrow.rows[row].cells.push_back(rows[row].cells[column]);
      }
    }
  }
  return narrow;
}

}  // namespace taper
