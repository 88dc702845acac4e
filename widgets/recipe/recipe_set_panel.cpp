#include "widgets/recipe/recipe_set_panel.h"

#include <QFormLayout>
#include <QListWidget>
#include <QMenu>
#include <algorithm>

#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_choices.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/file_dialogs.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/qt_text.h"

namespace taper {

RecipeSetPanel::RecipeSetPanel(const QString& name, const QStringList& ticked,
                               const std::vector<FieldInfo>& fields, RecipeUse use)
    : use_(use),
      heading_(wrappedLabel(name + " heading")),
      list_(new QListWidget),
      scope_(narrowCombo(name + " scope")),
      form_(new FieldForm(name, fields, FieldForm::Unused::Disabled)),
      changes_(wrappedLabel(name + " changes")) {
  for (const Preset& preset : presets()) {
    if (use == RecipeUse::Training || !preset.recipe.all.timing) {
      entries_.push_back(
          {preset.recipe, preset.recipe, ticked.contains(qtText(preset.recipe.name))});
    }
  }
  // The baselines come first, as they do on the command line.
  for (const char* baseline : {"bf16", "fp32"}) {
    std::ranges::stable_partition(
        entries_, [=](const Entry& entry) { return entry.recipe.name == baseline; });
  }
  makeBold(heading_);
  list_->setObjectName(name + " recipes");
  list_->setAccessibleName("Recipes");
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  scope_->addItems(
      QStringList{"All tensors", "Weights", "Activations", "Output gradients", "Weight gradients"}
          .first(fixedScopes()));
  scope_->setToolTip(
      "The tensors whose format and scaling are shown. Layers are listed once a run "
      "has started.");
  form_->rows().insertRow(0, "<b>Settings of</b>", scope_);

  auto* layout = new QVBoxLayout(this);
  for (QWidget* widget : std::initializer_list<QWidget*>{heading_, list_, buttons(name), form_}) {
    layout->addWidget(widget);
  }
  layout->addWidget(changes_, 1);

  connect(list_, &QListWidget::currentRowChanged, this, &RecipeSetPanel::showForm);
  connect(list_, &QListWidget::itemChanged, this, [this](QListWidgetItem* item) {
    entries_.at(list_->row(item)).ticked = item->checkState() == Qt::Checked;
    emit tickedChanged();
  });
  connect(scope_, &QComboBox::activated, this, &RecipeSetPanel::showForm);
  connect(form_, &FieldForm::edited, this, &RecipeSetPanel::edit);
  showList(2);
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
  QPushButton* more = addButton("Add", "Another recipe for the list");
  addButton_ = more;
  auto* menu = new QMenu(more);
  menu->addAction("A copy of the selected recipe", this, [this] { add(shownRecipe()); });
  menu->addAction("The Tensors page's recipe", this, &RecipeSetPanel::explorerRecipeWanted);
  menu->addAction("From a file…", this, &RecipeSetPanel::loadFile);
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
      const Recipe recipe = loadRecipe(path);
      add(recipe);
      markSaved(recipe);
    }
  } catch (const InputError& error) {
    emit warning(qtText(error.what()));
  }
}

std::vector<Recipe> RecipeSetPanel::tickedRecipes() const {
  std::vector<Recipe> recipes;
  for (const Entry& entry : entries_) {
    if (entry.ticked) {
      recipes.push_back(entry.recipe);
    }
  }
  return recipes;
}

std::vector<Recipe> RecipeSetPanel::unsavedRecipes() const {
  std::vector<Recipe> recipes;
  for (const Entry& entry : entries_) {
    Recipe nameless = entry.recipe;
    nameless.name.clear();
    if (std::ranges::count(presets(), entry.recipe, &Preset::recipe) == 0 &&
        std::ranges::count(saved_, nameless) == 0) {
      recipes.push_back(entry.recipe);
    }
  }
  return recipes;
}

void RecipeSetPanel::markSaved(Recipe recipe) {
  recipe.name.clear();
  saved_.push_back(std::move(recipe));
  emit saved();
}

void RecipeSetPanel::requireUsable(const Recipe& recipe) const {
  if (use_ == RecipeUse::Training) {
    requireTrainable(recipe, sites_);
  }
}

void RecipeSetPanel::add(const Recipe& recipe, bool ticked) {
  Entry entry{recipe, recipe, ticked};
  entry.original.name = entry.recipe.name = recipe.name.empty() ? "custom" : recipe.name;
  try {
    requireUsable(entry.recipe);
  } catch (const InputError& error) {
    emit warning(qtText(error.what()));
    return;
  }
  entries_.push_back(entry);
  showList(static_cast<int>(entries_.size()) - 1);
  emit tickedChanged();
}

void RecipeSetPanel::setSites(std::vector<SiteId> sites) {
  sites_ = std::move(sites);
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
  const std::string shown = shownRecipe().name;
  running_.clear();
  for (Recipe& recipe : recipes) {
    running_.push_back({recipe, std::move(recipe)});
  }
  const std::vector<Entry>& now = running_.empty() ? entries_ : running_;
  const auto same =
      std::ranges::find(now, shown, [](const Entry& entry) { return entry.recipe.name; });
  showList(static_cast<int>((same != now.end() ? same : now.end() - 1) - now.begin()));
}

std::size_t RecipeSetPanel::selected() const {
  return std::max(list_->currentRow(), 0);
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
    const Recipe changed = withFormChoice(shownRecipe(), scope(), name, text, sites_);
    requireUsable(changed);
    replaceShown(changed);
    emit warning("");
  } catch (const InputError& error) {
    showForm();
    emit warning(qtText(error.what()));
  }
}

void RecipeSetPanel::replaceShown(Recipe recipe) {
  if (!running_.empty()) {
    shownRecipe() = recipe;
    showForm();
    emit runningChanged(selected(), recipe);
    return;
  }
  Entry& entry = entries_.at(selected());
  recipe.name = entry.original.name;
  if (recipe != entry.original) {
    constexpr std::size_t kLongestChange = 24;
    const std::string change = changeText(entry.original, recipe);
    recipe.name += change.size() <= kLongestChange ? ", " + change : ", changed";
  }
  entry.recipe = std::move(recipe);
  entry.ticked = true;
  showList(list_->currentRow());
  emit tickedChanged();
}

void RecipeSetPanel::showList(int current) {
  const bool live = !running_.empty();
  heading_->setText(live ? "Running: a change acts at the next step" : "Recipes to compare");
  addButton_->setEnabled(!live);
  const QSignalBlocker quiet(list_);
  list_->clear();
  for (const Entry& entry : live ? running_ : entries_) {
    auto* item = new QListWidgetItem(qtText(entry.recipe.name), list_);
    const auto preset = std::ranges::find(presets(), entry.recipe, &Preset::recipe);
    item->setToolTip(
        tooltip(qtText(preset != presets().end() ? preset->description : entry.recipe.name)));
    if (!live) {
      item->setCheckState(entry.ticked ? Qt::Checked : Qt::Unchecked);
    }
  }
  list_->setCurrentRow(current);
  list_->setFixedHeight(std::min(list_->count(), 12) * list_->sizeHintForRow(0) +
                        2 * list_->frameWidth() + 2);
  showForm();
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
