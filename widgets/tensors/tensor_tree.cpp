#include "widgets/tensors/tensor_tree.h"

#include <QAbstractItemDelegate>
#include <QCache>
#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QStaticText>
#include <QTreeView>
#include <QVBoxLayout>

#include "widgets/style/theme.h"
#include "widgets/tensors/tensor_tree_model.h"

namespace taper {
namespace {

/// Draws a cell's text and its bar for the error. The style's own drawing of the visible rows would
/// take half the time that is allowed for a redraw of the whole window.
class CellDelegate : public QAbstractItemDelegate {
public:
  explicit CellDelegate(TensorTreeModel* model) : QAbstractItemDelegate(model), model_(model) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    const bool selected = option.state.testFlag(QStyle::State_Selected);
    const bool figure = index.column() == TensorTreeModel::ErrorColumn;
    if (selected) {
      painter->fillRect(option.rect, option.palette.highlight());
    }
    if (figure) {
      QRectF bar = option.rect.adjusted(2, 2, -2, -2);
      bar.setWidth(bar.width() * index.data(TensorTreeModel::kBarRole).toDouble());
      QColor color =
          selected ? QColor(Qt::white) : Theme::of(option.palette).colorOf(model_->format());
      color.setAlpha(70);
      painter->fillRect(bar, color);
    }

    const QRect area = option.rect.adjusted(3, 0, -3, 0);
    const QStaticText& text = laidOut(index.data().toString(), area.width(), option);
    const QPointF spare(area.width() - text.size().width(), area.height() - text.size().height());
    painter->setPen(option.palette.color(selected ? QPalette::HighlightedText : QPalette::Text));
    painter->drawStaticText(
        area.topLeft() + QPointF(figure ? spare.x() : 0, spare.y() / 2).toPoint(), text);
  }

  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
    return {0, option.fontMetrics.height() + 4};
  }

private:
  const QStaticText& laidOut(const QString& text, int width,
                             const QStyleOptionViewItem& option) const {
    if (!texts_.contains({text, width})) {
      auto* fitted = new QStaticText(option.fontMetrics.elidedText(text, Qt::ElideRight, width));
      fitted->setTextFormat(Qt::PlainText);
      fitted->prepare({}, option.font);
      texts_.insert({text, width}, fitted);
    }
    return *texts_[{text, width}];
  }

  const TensorTreeModel* model_;
  mutable QCache<std::pair<QString, int>, QStaticText> texts_{2000};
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

  view_->setItemDelegate(new CellDelegate(model_));
  QHeaderView* header = view_->header();
  header->setStretchLastSection(false);
  header->setSectionResizeMode(TensorTreeModel::NameColumn, QHeaderView::Stretch);
  const auto fit = [&](int column, const char* widest) {
    header->resizeSection(column, fontMetrics().horizontalAdvance(widest) + 10);
  };
  fit(TensorTreeModel::ShapeColumn, "50257×768");
  fit(TensorTreeModel::StoredColumn, "mxfp4 · 4.25");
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
  const auto isQuantized = [](const Tensor& tensor) { return tensor.quantized.has_value(); };
  const bool hasQuantized = std::ranges::any_of(workspace->dataset().tensors, isQuantized);
  const auto isWeight = [](const Tensor& tensor) { return tensor.role == Role::Weight; };
  const bool allWeights = std::ranges::all_of(workspace->dataset().tensors, isWeight);
  model_->setDataset(std::move(workspace), patternOfFilter(filter));
  // The stored types are shown for quantized files. If all tensors are weights, they replace roles.
  view_->setColumnHidden(TensorTreeModel::StoredColumn, !hasQuantized);
  view_->setColumnHidden(TensorTreeModel::RoleColumn, hasQuantized && allWeights);
  // The view lays out every row that is not folded away, and 100,000 take a tenth of a second.
  constexpr std::size_t kMostUnfolded = 10'000;
  if (model_->shownCount() <= kMostUnfolded) {
    view_->expandAll();
    return;
  }
  for (QModelIndex first = model_->index(0, 0); first.isValid();
       first = model_->index(0, 0, first)) {
    view_->expand(first);
  }
}

void TensorTree::setAnalysis(std::shared_ptr<const ModelAnalysis> analysis) {
  model_->setAnalysis(std::move(analysis));
  view_->viewport()->update();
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
