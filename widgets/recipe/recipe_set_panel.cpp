#include "widgets/recipe/recipe_set_panel.h"

#include <QEvent>
#include <QFormLayout>
#include <QListWidget>
#include <QMenu>
#include <algorithm>

#include "engine/present/chart.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"
#include "widgets/style/theme.h"

namespace taper {
namespace {

/// The rim sets the colour off from that of a selected row.
QIcon swatchOf(const QColor& color, const QPalette& palette) {
  QPixmap square(24, 24);
  square.fill(palette.color(QPalette::Base));
  QPainter(&square).fillRect(square.rect().adjusted(2, 2, -2, -2), color);
  QIcon icon(square);
  icon.addPixmap(square, QIcon::Selected);
  return icon;
}

}  // namespace

RecipeSetPanel::RecipeSetPanel(RecipeShelf& shelf, const QString& name, const QStringList& ticked,
                               const std::vector<FieldInfo>& fields, RecipeUse use)
    : shelf_(&shelf),
      use_(use),
      heading_(wrappedLabel(name + " heading")),
      list_(new QListWidget),
      scope_(narrowCombo(name + " scope")),
      form_(new FieldForm(name, fields, FieldForm::Unused::Disabled)),
      changes_(wrappedLabel(name + " changes")) {
  for (const Entry& entry : shelf.entries()) {
    if (ticked.contains(qtText(entry.recipe.name))) {
      ticked_.insert(entry.id);
    }
    selected_ = entry.recipe.name == "hif8" ? entry.id : selected_;
  }
  makeBold(heading_);
  list_->setObjectName(name + " recipes");
  list_->setAccessibleName("Recipes");
  list_->setIconSize({12, 12});
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  scope_->addItems(
      QStringList{"All tensors", "Weights", "Activations", "Output gradients", "Weight gradients"}
          .first(fixedScopes()));
  scope_->setToolTip(
      "The tensors whose format and scaling are shown. Layers are listed once a run "
      "has started.");
  form_->rows().insertRow(0, "<b>Settings of</b>", scope_);
  form_->showOnly({"format", "scaling", "timing", "mode", "with", "inputs", "kv-cache"});

  auto* layout = new QVBoxLayout(this);
  for (QWidget* widget : std::initializer_list<QWidget*>{heading_, list_, buttons(name), form_}) {
    layout->addWidget(widget);
  }
  layout->addWidget(changes_, 1);

  connect(list_, &QListWidget::currentItemChanged, this, [this](const QListWidgetItem* item) {
    selected_ = item != nullptr ? item->data(Qt::UserRole).toInt() : selected_;
    showList();
  });
  connect(list_, &QListWidget::itemChanged, this,
          [this](const QListWidgetItem* item) { takeItemEdit(*item); });
  connect(shelf_, &RecipeShelf::changed, this, &RecipeSetPanel::showList);
  connect(scope_, &QComboBox::activated, this, &RecipeSetPanel::showForm);
  connect(form_, &FieldForm::edited, this, &RecipeSetPanel::edit);
  showList();
}

QWidget* RecipeSetPanel::buttons(const QString& name) {
  auto* line = new QWidget;
  auto* layout = new QHBoxLayout(line);
  layout->setContentsMargins({});
  const auto addButton = [&](const QString& label, const QString& help) {
    QPushButton* button = pushButton(label, help);
    button->setObjectName(name + " " + label);
    button->setMinimumWidth(40);
    layout->addWidget(button);
    return button;
  };
  QPushButton* more = addButton("Shelf", "Add a recipe, or rename or remove one of your own");
  addButton_ = more;
  auto* menu = new QMenu(more);
  menu->addAction("Add a copy of this recipe", this, [this] {
    Recipe copy = selectedRecipe();
    copy.name += " copy";
    add(copy);
  });
  menu->addAction("Add the Tensors page's recipe", this, &RecipeSetPanel::explorerRecipeWanted);
  menu->addAction("Add from a file…", this, &RecipeSetPanel::loadFile);
  menu->addSeparator();
  ownActions_ = {menu->addAction("Rename", this, [this] { list_->editItem(list_->currentItem()); }),
                 menu->addAction("Remove", this, [this] { shelf_->remove(selected_); })};
  more->setMenu(menu);
  connect(addButton("Reset", "Take back the changes to the selected recipe"), &QPushButton::clicked,
          this, [this] { replaceShown(shownEntry().original); });
  connect(addButton("Save…", "Write the selected recipe to a file"), &QPushButton::clicked, this,
          &RecipeSetPanel::saveRequested);
  return line;
}

void RecipeSetPanel::loadFile() {
  const Path path = askForFile(*this, "Add a recipe", {}, "Recipes (*.json);;All files (*)");
  try {
    if (!path.empty()) {
      add(loadRecipe(path));
    }
  } catch (const InputError& error) {
    emit warning(qtText(error.what()));
  }
}

void RecipeSetPanel::takeItemEdit(const QListWidgetItem& item) {
  const int id = item.data(Qt::UserRole).toInt();
  item.checkState() == Qt::Checked ? void(ticked_.insert(id)) : void(ticked_.erase(id));
  if (item.text() != qtText(shelf_->find(id)->recipe.name)) {
    shelf_->rename(id, item.text().trimmed().toStdString());
  }
  showList();
}

std::vector<Recipe> RecipeSetPanel::tickedRecipes() const {
  std::vector<Recipe> recipes;
  for (const Entry& entry : shelf_->entries()) {
    if (ticked_.contains(entry.id)) {
      recipes.push_back(entry.recipe);
    }
  }
  return recipes;
}

void RecipeSetPanel::add(const Recipe& recipe, bool ticked) {
  selected_ = shelf_->add(recipe);
  if (ticked) {
    ticked_.insert(selected_);
  }
  showList();
}

void RecipeSetPanel::setSites(std::span<const SiteId> sites) {
  sites_ = listedSites(sites);
  const QString before = scope_->currentText();
  while (scope_->count() > fixedScopes()) {
    scope_->removeItem(fixedScopes());
  }
  for (const std::string& pattern : layerPatterns(sites_)) {
    scope_->addItem(qtText(pattern));
  }
  scope_->setCurrentIndex(std::max(0, scope_->findText(before)));
  showForm();
}

void RecipeSetPanel::setRunning(std::vector<Recipe> recipes) {
  if (running_.empty() && recipes.empty()) {
    return;
  }
  const std::string shown = selectedRecipe().name;
  running_.clear();
  for (Recipe& recipe : recipes) {
    running_.push_back({static_cast<int>(running_.size()), recipe, std::move(recipe)});
  }
  const auto same =
      std::ranges::find(entries(), shown, [](const Entry& entry) { return entry.recipe.name; });
  selected_ = (same != entries().end() ? *same : entries().back()).id;
  showList();
}

// If another page has taken the selected recipe off the shelf, the first narrow one stands in.
const RecipeSetPanel::Entry& RecipeSetPanel::shownEntry() const {
  const auto found = std::ranges::find(entries(), selected_, &Entry::id);
  return found != entries().end() ? *found : entries().at(2);
}

Scope RecipeSetPanel::scope() const {
  const int index = scope_->currentIndex();
  if (index >= fixedScopes()) {
    return scope_->currentText().toStdString();
  }
  return index == 0 ? Scope() : Scope(kRoles.at(index - 1));
}

void RecipeSetPanel::edit(const std::string& name, const std::string& text) {
  try {
    replaceShown(withFormChoice(selectedRecipe(), scope(), name, text, sites_));
    emit warning("");
  } catch (const InputError& error) {
    showForm();
    emit warning(qtText(error.what()));
  }
}

void RecipeSetPanel::replaceShown(Recipe recipe) {
  if (!running_.empty()) {
    running_.at(selected_).recipe = recipe;
    showForm();
    emit runningChanged(selected_, recipe);
    return;
  }
  const int before = shownEntry().id;
  {
    // The list is shown once, when the ticks have followed the change.
    const QSignalBlocker quiet(shelf_);
    selected_ = shelf_->change(before, std::move(recipe));
  }
  ticked_.erase(before);
  ticked_.insert(selected_);
  emit shelf_->changed();
}

void RecipeSetPanel::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) {
    showList();
  }
}

// The items are changed in place, since this also runs from within their own signals.
void RecipeSetPanel::showList() {
  const bool live = !running_.empty();
  heading_->setText(live ? "Running: a change acts at the next step" : "Recipes to compare");
  addButton_->setEnabled(!live);
  selected_ = shownEntry().id;
  for (QAction* action : ownActions_) {
    action->setEnabled(!shownEntry().isPreset);
  }

  QSignalBlocker quiet(list_);
  int row = 0;
  for (const Entry& entry : entries()) {
    if (use_ == RecipeUse::Inference && entry.isPreset && entry.recipe.all.timing) {
      continue;
    }
    QListWidgetItem* item = row < list_->count() ? list_->item(row) : new QListWidgetItem(list_);
    const Recipe& recipe = entry.recipe;
    const Preset* preset = entry.isPreset ? findPreset(recipe.name) : nullptr;
    item->setText(qtText(recipe.name));
    item->setToolTip(tooltip(qtText(preset != nullptr ? preset->description : recipe.name)));
    item->setData(Qt::UserRole, entry.id);
    item->setIcon(swatchOf(
        Theme::of(palette()).colorOf(&recipe.all.formatOrDefault(), recipeShade(recipe.name)),
        palette()));
    item->setData(Qt::CheckStateRole,
                  live ? QVariant() : (ticked_.contains(entry.id) ? Qt::Checked : Qt::Unchecked));
    item->setFlags(item->flags().setFlag(Qt::ItemIsEditable, !live && !entry.isPreset));
    if (entry.id == selected_) {
      list_->setCurrentItem(item);
    }
    ++row;
  }
  while (list_->count() > row) {
    delete list_->takeItem(row);
  }
  list_->setFixedHeight(std::min(list_->count(), 12) * list_->sizeHintForRow(0) +
                        2 * list_->frameWidth() + 2);
  quiet.unblock();
  showForm();

  if (std::exchange(lastTicked_, tickedRecipes()) != tickedRecipes()) {
    emit tickedChanged();
  }
  if (std::exchange(lastSelected_, selectedRecipe()) != selectedRecipe()) {
    emit selectionChanged();
  }
}

void RecipeSetPanel::showForm() {
  const Entry& entry = shownEntry();
  const RecipeForm form = recipeFormOf(entry.recipe, scope(), sites_, use_);
  form_->setValues(form.values, form.unused);
  const std::string change =
      entry.recipe == entry.original ? "" : changeText(entry.original, entry.recipe);
  changes_->setText(change.empty() ? "" : qtText("Changed: " + change));
}

}  // namespace taper
