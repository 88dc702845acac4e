#include "widgets/tensor_tree.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTreeView>
#include <QVBoxLayout>

#include "widgets/qt_text.h"
#include "widgets/tensor_tree_model.h"
#include "widgets/theme.h"

namespace taper {
namespace {

class ErrorBarDelegate : public QStyledItemDelegate {
public:
  explicit ErrorBarDelegate(TensorTreeModel* model) : QStyledItemDelegate(model), model_(model) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    QStyleOptionViewItem text = option;
    text.displayAlignment = Qt::AlignRight | Qt::AlignVCenter;
    QStyledItemDelegate::paint(painter, text, index);

    QRectF bar = option.rect.adjusted(2, 2, -2, -2);
    bar.setWidth(bar.width() * index.data(TensorTreeModel::kBarRole).toDouble());
    QColor color = option.state.testFlag(QStyle::State_Selected)
                       ? QColor(Qt::white)
                       : Theme::of(option.palette).colorOf(model_->format());
    color.setAlpha(70);
    painter->fillRect(bar, color);
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(0, 4);
  }

private:
  const TensorTreeModel* model_;
};

}  // namespace

TensorTree::TensorTree(QWidget* parent)
    : QWidget(parent),
      filter_(new QLineEdit),
      view_(new QTreeView),
      model_(new TensorTreeModel(this)) {
  filter_->setObjectName("Filter");
  filter_->setAccessibleName("Filter");
  filter_->setPlaceholderText("Filter: part of a name, or *.weight");
  filter_->setToolTip("The whole-model figures cover the tensors that match (Ctrl+F)");
  filter_->setClearButtonEnabled(true);

  view_->setObjectName("Tensors");
  view_->setAccessibleName("Tensors");
  view_->setModel(model_);
  view_->setUniformRowHeights(true);
  view_->setAllColumnsShowFocus(true);
  view_->setIndentation(12);
  view_->setTextElideMode(Qt::ElideMiddle);
  view_->setItemDelegateForColumn(TensorTreeModel::ErrorColumn, new ErrorBarDelegate(model_));
  QHeaderView* header = view_->header();
  header->setStretchLastSection(false);
  header->setSectionResizeMode(TensorTreeModel::NameColumn, QHeaderView::Stretch);
  const auto fit = [&](int column, const char* widest) {
    header->resizeSection(column, fontMetrics().horizontalAdvance(widest) + 10);
  };
  fit(TensorTreeModel::ShapeColumn, "50257×768");
  fit(TensorTreeModel::RoleColumn, "Role");
  fit(TensorTreeModel::ErrorColumn, "unreadable");

  setFocusProxy(view_);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 6, 0, 0);
  layout->addWidget(filter_);
  layout->addWidget(view_);

  const auto announce = [this](const QModelIndex& index) {
    if (const std::optional<std::size_t> tensor = model_->tensorAt(index)) {
      emit tensorSelected(*tensor);
    }
  };
  connect(view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
          [announce](const QItemSelection& selection) {
            announce(selection.isEmpty() ? QModelIndex() : selection.indexes().first());
          });
  connect(view_, &QTreeView::clicked, this, announce);
  connect(filter_, &QLineEdit::textEdited, this,
          [this](const QString& text) { emit filterEdited(text.toStdString()); });
  connect(filter_, &QLineEdit::returnPressed, view_, qOverload<>(&QWidget::setFocus));
}

void TensorTree::setDataset(std::shared_ptr<const Workspace> workspace, const std::string& filter) {
  if (filter_->text().toStdString() != filter) {
    filter_->setText(QString::fromStdString(filter));
  }
  model_->setDataset(std::move(workspace), patternOfFilter(filter));
  view_->expandAll();
}

void TensorTree::setAnalysis(std::shared_ptr<const ModelAnalysis> analysis) {
  model_->setAnalysis(std::move(analysis));
}

void TensorTree::setSelected(std::optional<std::size_t> tensor) {
  const QSignalBlocker quiet(this);
  if (tensor && model_->tensorAt(view_->currentIndex()) != tensor) {
    view_->setCurrentIndex(model_->indexOf(*tensor));
  }
}

std::vector<std::size_t> TensorTree::visibleTensors() const {
  std::vector<std::size_t> tensors;
  for (QModelIndex index = view_->indexAt({0, 0});
       index.isValid() && view_->visualRect(index).top() < view_->viewport()->height();
       index = view_->indexBelow(index)) {
    if (const std::optional<std::size_t> tensor = model_->tensorAt(index)) {
      tensors.push_back(*tensor);
    }
  }
  return tensors;
}

void TensorTree::focusFilter() {
  filter_->setFocus();
  filter_->selectAll();
}

}  // namespace taper
