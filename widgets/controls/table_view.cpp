#include "widgets/controls/table_view.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QScrollBar>
#include <QStyledItemDelegate>
#include <algorithm>
#include <numeric>
#include <utility>

#include "datasets/io/natural_order.h"
#include "widgets/style/qt_text.h"
#include "widgets/style/theme.h"

namespace taper {

namespace {

bool hasSwatch(const TableRow& row) {
  return (!row.tensor || row.shade) && row.format != nullptr;
}

/// Sets text apart from a number in the column before it, which ends at that column's right edge.
class SpacingDelegate : public QStyledItemDelegate {
public:
  using QStyledItemDelegate::QStyledItemDelegate;

protected:
  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    if (index.column() > 0 && option->displayAlignment.testFlag(Qt::AlignLeft)) {
      option->text.prepend(QChar(0x2002));
    }
  }
};

}  // namespace

class TableModel : public QAbstractTableModel {
public:
  TableModel(TableView::Kind kind, QObject* parent) : QAbstractTableModel(parent), kind_(kind) {}

  const Table& table() const { return table_; }

  /// Replaces the table. The selection and the scroll position stay if its size is the same.
  void setTable(Table table) {
    const bool resized =
        table.rows.size() != table_.rows.size() || table.columns.size() != table_.columns.size();
    if (resized) {
      beginResetModel();
    }
    table_ = std::move(table);
    sortRows();
    if (resized) {
      endResetModel();
    } else {
      announce();
    }
  }

  int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(table_.rows.size());
  }

  int columnCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(table_.columns.size());
  }

  QVariant data(const QModelIndex& index, int role) const override {
    const TableRow& row = table_.rows[index.row()];
    const QString text = qtText(row.cells[index.column()].text);
    if (role == Qt::DisplayRole ||
        (role == Qt::ToolTipRole && !table_.columns[index.column()].numeric)) {
      return role == Qt::DisplayRole ? text : tooltip(text);
    }
    if (role == Qt::DecorationRole && index.column() == 0 && hasSwatch(row)) {
      return Theme::of(QApplication::palette()).colorOf(row.format, row.shade.value_or(0));
    }
    return role == Qt::TextAlignmentRole ? alignmentOf(index.column()) : QVariant();
  }

  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    if (orientation != Qt::Horizontal || section >= columnCount({})) {
      return {};
    }
    const Column& column = table_.columns[section];
    if (role == Qt::DisplayRole || role == Qt::ToolTipRole) {
      return role == Qt::DisplayRole ? qtText(column.title) : tooltip(qtText(column.meaning));
    }
    return role == Qt::TextAlignmentRole ? alignmentOf(section) : QVariant();
  }

  void sort(int column, Qt::SortOrder order) override {
    sortColumn_ = column;
    descending_ = order == Qt::DescendingOrder;
    sortRows();
    announce();
  }

private:
  QVariant alignmentOf(int column) const {
    // Text after a number is centred, since left-aligned text would run into the number.
    const bool follows =
        kind_ == TableView::Kind::Summary && column > 0 && table_.columns[column - 1].numeric;
    const Qt::Alignment ofText = follows ? Qt::AlignHCenter : Qt::AlignLeft;
    return (Qt::AlignVCenter | (table_.columns[column].numeric ? Qt::AlignRight : ofText)).toInt();
  }

  void announce() {
    if (!table_.rows.empty()) {
      emit dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
      emit headerDataChanged(Qt::Horizontal, 0, columnCount({}) - 1);
    }
  }

  void sortRows() {
    if (sortColumn_ < 0 || sortColumn_ >= columnCount({})) {
      return;
    }
    std::ranges::stable_sort(table_.rows, [this](const TableRow& left, const TableRow& right) {
      const Cell& a = (descending_ ? right : left).cells[sortColumn_];
      const Cell& b = (descending_ ? left : right).cells[sortColumn_];
      return table_.columns[sortColumn_].numeric ? a.order < b.order : naturalLess(a.text, b.text);
    });
  }

  TableView::Kind kind_;
  Table table_;
  int sortColumn_ = -1;
  bool descending_ = false;
};

TableView::TableView(const QString& name, Kind kind, QWidget* parent)
    : QTableView(parent), kind_(kind), table_(new TableModel(kind, this)) {
  setObjectName(name);
  setAccessibleName(name);
  setModel(table_);
  setItemDelegate(new SpacingDelegate(this));
  setShowGrid(false);
  setWordWrap(false);
  setFrameShape(QFrame::NoFrame);
  setTextElideMode(Qt::ElideMiddle);
  setSelectionBehavior(SelectRows);
  setTabKeyNavigation(false);
  setIconSize({10, 10});
  setHorizontalScrollMode(ScrollPerPixel);
  verticalHeader()->hide();
  verticalHeader()->setMinimumSectionSize(0);
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 5);
  horizontalHeader()->setHighlightSections(false);
  if (kind == Kind::List) {
    setAlternatingRowColors(true);
    horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    setSortingEnabled(true);
  }
  connect(this, &QTableView::activated, this, [this](const QModelIndex& index) {
    if (const std::optional<std::size_t> tensor = table_->table().rows[index.row()].tensor) {
      emit tensorActivated(*tensor);
    }
  });
}

void TableView::setTable(std::function<Table()> make) {
  pending_ = std::move(make);
  refresh();
}

void TableView::activateNamesOnClick() {
  connect(this, &QTableView::clicked, this, [this](const QModelIndex& index) {
    if (index.column() == 0) {
      emit activated(index);
    }
  });
}

void TableView::activateCurrentRow() {
  connect(selectionModel(), &QItemSelectionModel::currentRowChanged, this,
          [this](const QModelIndex& index) {
            if (index.isValid()) {
              emit activated(index);
            }
          });
}

void TableView::showTensor(std::size_t tensor) {
  wanted_ = tensor;
  refresh();
}

void TableView::refresh() {
  if (pending_ && isVisible()) {
    table_->setTable(std::exchange(pending_, nullptr)());
    fitColumns();
  }
  if (wanted_ && isVisible()) {
    const std::vector<TableRow>& rows = table_->table().rows;
    const auto row =
        std::ranges::find(rows, std::exchange(wanted_, std::nullopt), &TableRow::tensor);
    if (const auto place = static_cast<int>(row - rows.begin());
        row != rows.end() && place != currentIndex().row()) {
      const QSignalBlocker quiet(this);
      selectRow(place);
      scrollTo(table_->index(place, 0), PositionAtCenter);
    }
  }
}

std::vector<int> TableView::widthsFor(const std::string& leastFigure) const {
  constexpr int kPadding = 14;
  const Table& table = table_->table();
  std::vector<int> widths;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    std::string longest = column == 0 ? "" : leastFigure;
    for (const TableRow& row : table.rows) {
      if (row.cells[column].text.size() > longest.size()) {
        longest = row.cells[column].text;
      }
    }
    const int swatch = column == 0 && std::ranges::any_of(table.rows, hasSwatch) ? 18 : 0;
    widths.push_back(
        kPadding + std::max(fontMetrics().horizontalAdvance(qtText(longest)) + swatch,
                            fontMetrics().horizontalAdvance(qtText(table.columns[column].title))));
    widths.back() = std::min(widths.back(), column == 0 ? width() / 2 : width());
  }
  return widths;
}

// If there is room, a summary's columns get spare width, so that they stay still as numbers change.
void TableView::fitColumns() {
  constexpr int kMostRows = 7;
  const Table& table = table_->table();
  std::vector<int> widths = widthsFor(kind_ == Kind::Summary ? "≈0.0000%" : "");
  if (std::reduce(widths.begin(), widths.end()) > viewport()->width()) {
    widths = widthsFor("");
  }
  const int spare = viewport()->width() - std::reduce(widths.begin(), widths.end());
  for (int column = 0; column < std::ssize(widths); ++column) {
    setColumnWidth(column, widths[column] + std::max(spare, 0) / static_cast<int>(widths.size()));
  }
  if (kind_ == Kind::Summary) {
    const int rows = std::min(kMostRows, static_cast<int>(table.rows.size()));
    setFixedHeight(horizontalHeader()->sizeHint().height() + 2 +
                   rows * verticalHeader()->defaultSectionSize() +
                   (spare < 0 ? horizontalScrollBar()->sizeHint().height() : 0));
  }
}

QString TableView::tabSeparatedText() const {
  QStringList cells;
  for (const Column& column : table_->table().columns) {
    cells << qtText(inertText(column.title));
  }
  QString text = cells.join('\t') + '\n';
  const bool some = selectionModel()->selectedRows().size() > 1;
  for (int row = 0; row < table_->rowCount({}); ++row) {
    if (some && !selectionModel()->isRowSelected(row)) {
      continue;
    }
    cells.clear();
    for (const Cell& cell : table_->table().rows[row].cells) {
      cells << qtText(cells.isEmpty() ? inertText(cell.text) : cell.text);
    }
    text += cells.join('\t') + '\n';
  }
  return text;
}

void TableView::showEvent(QShowEvent* event) {
  QTableView::showEvent(event);
  refresh();
}

void TableView::resizeEvent(QResizeEvent* event) {
  QTableView::resizeEvent(event);
  fitColumns();
}

void TableView::keyPressEvent(QKeyEvent* event) {
  if (event->matches(QKeySequence::Copy)) {
    QApplication::clipboard()->setText(tabSeparatedText());
  } else {
    QTableView::keyPressEvent(event);
  }
}

}  // namespace taper
