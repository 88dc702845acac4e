#include "widgets/recipe/recipe_panel.h"

#include <QCheckBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QMenu>
#include <QSlider>
#include <QWidgetAction>
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/recipe/presets.h"
#include "kernels/formats/catalog.h"
#include "widgets/controls/field_form.h"
#include "widgets/controls/small_widgets.h"
#include "widgets/style/metrics.h"
#include "widgets/style/qt_text.h"

namespace taper {
namespace {

constexpr int kStepsPerOctave = 8;
constexpr const char* kUnset = "automatic";
constexpr const char* kSelectedScope = "Selected tensor";

}  // namespace

RecipePanel::RecipePanel(RecipeShelf& shelf)
    : shelf_(&shelf),
      form_(new QFormLayout(this)),
      preset_(narrowCombo("Preset")),
      scopeChoice_(narrowCombo("Scope")),
      role_(narrowCombo("Role")),
      target_(new QSlider(Qt::Horizontal)),
      bestForOne_(
          pushButton("This tensor", "Scale the selected tensor for the least squared error")),
      clear_(pushButton("Reset these settings", "Remove all that is set for these tensors")),
      rivals_(pushButton("Rivals", "The formats that are shown beside the recipe")),
      overrides_(new QLabel) {
  form_->setVerticalSpacing(kTight);
  form_->setFieldGrowthPolicy(QFormLayout::AllNonFixedFieldsGrow);
  QPushButton* shelve = pushButton("Keep", "Put this recipe on the shelf, which all pages share");
  shelve->setMinimumWidth(40);
  form_->addRow("Recipe", row({preset_, shelve}));
  connect(shelve, &QPushButton::clicked, this,
          [this] { emit recipeChosen(Recipe(shelf_->find(shelf_->add(study_.recipe))->recipe)); });
  connect(shelf_, &RecipeShelf::changed, this, &RecipePanel::showShelf);
  form_->addRow("Rivals", rivalsButton());

  QPushButton* bestForAll = pushButton("All", "Scale every tensor for the least squared error");
  auto* best = new QHBoxLayout;
  best->addWidget(bestForOne_);
  best->addWidget(bestForAll);
  bestForAll->setMinimumWidth(40);
  form_->addRow("Best scale", best);

  auto* line = new QFrame;
  line->setFrameStyle(QFrame::HLine | QFrame::Sunken);
  line->setFixedHeight(14);
  form_->addRow(line);
  form_->addRow("<b>Settings of</b>", scopeChoice_);
  for (const Role role : kRoles) {
    role_->addItem(qtText(roleName(role)));
  }
  form_->addRow("Role", role_);
  for (const Field<Settings>& field : settingFields().all) {
    addSettingRow(field);
  }
  QToolButton* more = moreButton("Recipe More");
  form_->addRow(more);
  const auto unfold = [this](bool isOpen) {
    for (const auto& [name, combo] : editors_) {
      form_->setRowVisible(combo, isOpen || name == "format" || name == "scaling" ||
                                      name == "target" || name == "scale" || name == "clip");
    }
  };
  connect(more, &QToolButton::toggled, this, unfold);
  unfold(false);
  form_->addRow(clear_);
  overrides_->setObjectName("Overrides");
  overrides_->setTextFormat(Qt::PlainText);
  overrides_->setWordWrap(true);
  overrides_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  form_->addRow(overrides_);

  connect(preset_, &QComboBox::activated, this,
          [this](int index) { emit recipeChosen(shelf_->entries().at(index).recipe); });
  connect(scopeChoice_, &QComboBox::activated, this, [this] {
    scopeFollowed_ = false;
    showSettings();
  });
  connect(role_, &QComboBox::activated, this,
          [this](int index) { emit roleChosen(kRoles.at(index)); });
  connect(bestForOne_, &QPushButton::clicked, this, [this] { emit bestScaleRequested(false); });
  connect(bestForAll, &QPushButton::clicked, this, [this] { emit bestScaleRequested(true); });
  connect(clear_, &QPushButton::clicked, this, &RecipePanel::scopeCleared);
}

QWidget* RecipePanel::rivalsButton() {
  auto* menu = new QMenu(rivals_);
  for (const Format& format : builtInFormats()) {
    // Check boxes, unlike checkable actions, leave the menu open for the next choice.
    auto* box = new QCheckBox(qtText(format.label));
    box->setObjectName("Compare " + box->text());
    box->setStyleSheet("padding: 2px 8px");
    auto* action = new QWidgetAction(menu);
    action->setDefaultWidget(box);
    menu->addAction(action);
    connect(box, &QCheckBox::clicked, this,
            [this, &format](bool shown) { emit rivalToggled(&format, shown); });
  }
  rivals_->setMenu(menu);
  rivals_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  return rivals_;
}

void RecipePanel::addSettingRow(const Field<Settings>& field) {
  const FieldInfo& info = field.info;
  QComboBox* combo = editors_[field.info.name] = fieldEditor(info, [this,
                                                                    &field](const QString& text) {
    emit settingEdited(field.info.name,
                       text == editors_.at(field.info.name)->itemText(0) ? "" : text.toStdString());
    showSettings();
  });
  combo->insertItem(0, kUnset);
  form_->addRow(qtText(info.label), combo);
  if (info.name == "target") {
    addTargetSlider();
  }
}

void RecipePanel::addTargetSlider() {
  target_->setObjectName("Target slider");
  target_->setAccessibleName("Target");
  target_->setToolTip(editors_.at("target")->toolTip());
  target_->setRange(-8 * kStepsPerOctave, 17 * kStepsPerOctave);
  target_->setPageStep(kStepsPerOctave);
  form_->addRow("", target_);
  connect(target_, &QSlider::sliderPressed, this, &RecipePanel::targetDragStarted);
  connect(target_, &QSlider::valueChanged, this, [this](int step) {
    if (!target_->isSliderDown()) {
      emit targetDragStarted();
    }
    // The target is rounded to three digits, so that the recipe reads as if a person had typed it.
    const double target = std::exp2(static_cast<double>(step) / kStepsPerOctave);
    emit targetDragged(QString::number(target, 'g', 3).toFloat());
  });
}

void RecipePanel::setStudy(const Study& study, std::shared_ptr<const Workspace> workspace,
                           std::optional<std::size_t> selected, const std::string& filter) {
  study_ = study;
  workspace_ = std::move(workspace);
  if (std::exchange(selected_, selected) != selected && std::exchange(scopeFollowed_, false)) {
    scopeChoice_->setCurrentIndex(0);
  }

  showShelf();
  QStringList shown;
  for (const Settings& rival : study.rivals) {
    shown << qtText(rival.formatOrDefault().label);
  }
  for (QCheckBox* box : rivals_->menu()->findChildren<QCheckBox*>()) {
    box->setChecked(shown.contains(box->text()));
  }
  rivals_->setText(fontMetrics().elidedText(shown.isEmpty() ? "nothing" : shown.join(", "),
                                            Qt::ElideRight, std::max(120, rivals_->width() - 24)));
  bestForOne_->setEnabled(selected.has_value());
  fillScopes(filter);
  showSettings();
  showOverrides();
}

void RecipePanel::showShelf() {
  const std::vector<RecipeShelf::Entry>& entries = shelf_->entries();
  preset_->clear();
  preset_->setPlaceholderText(study_.recipe.name.empty() ? "custom" : qtText(study_.recipe.name));
  for (const RecipeShelf::Entry& entry : entries) {
    preset_->addItem(qtText(entry.recipe.name));
    if (entry.isPreset) {
      preset_->setItemData(preset_->count() - 1, qtText(findPreset(entry.recipe.name)->description),
                           Qt::ToolTipRole);
    }
  }
  const auto same = std::ranges::find(entries, study_.recipe, &RecipeShelf::Entry::recipe);
  preset_->setCurrentIndex(same == entries.end() ? -1 : static_cast<int>(same - entries.begin()));
}

void RecipePanel::showSelectedTensor() {
  if (scopeChoice_->currentText() != kSelectedScope) {
    scopeFollowed_ = true;
    scopeChoice_->setCurrentText(kSelectedScope);
    showSettings();
  }
}

const Tensor* RecipePanel::selectedTensor() const {
  return selected_ ? &workspace_->dataset().tensors[*selected_] : nullptr;
}

Scope RecipePanel::scope() const {
  return scopes_.at(scopeChoice_->currentIndex());
}

void RecipePanel::fillScopes(const std::string& filter) {
  QStringList labels{"All tensors", "Weights", "Activations", "Output gradients",
                     "Weight gradients"};
  scopes_ = {{}, Role::Weight, Role::Activation, Role::OutputGradient, Role::WeightGradient};
  const auto add = [&](const std::string& pattern, const QString& label) {
    if (std::ranges::count(scopes_, Scope(pattern)) == 0) {
      scopes_.emplace_back(pattern);
      labels << label;
    }
  };
  if (const Tensor* tensor = selectedTensor()) {
    add(overridePatternFor(tensor->name), kSelectedScope);
  }
  if (!filter.empty()) {
    add(patternOfFilter(filter), qtText(patternOfFilter(filter)));
  }
  for (const Override& entry : study_.recipe.overrides) {
    add(entry.pattern, qtText(entry.pattern));
  }
  const QString current = scopeChoice_->currentText();
  scopeChoice_->clear();
  scopeChoice_->addItems(labels);
  scopeChoice_->setCurrentIndex(std::max(0, scopeChoice_->findText(current)));
}

void RecipePanel::showSettings() {
  const ScopeView view = viewOf(study_.recipe, scope(), workspace_->dataset());
  for (const Field<Settings>& field : settingFields().all) {
    QComboBox* combo = editors_.at(field.info.name);
    const bool isChosen = field.isSet(view.chosen);
    const QString chosen = qtText(field.get(view.chosen));
    combo->setItemText(
        0, !isChosen && field.isSet(view.inEffect) ? qtText(field.get(view.inEffect)) : kUnset);
    combo->setCurrentIndex(isChosen ? combo->findText(chosen) : 0);
    if (combo->isEditable()) {
      combo->setEditText(isChosen ? chosen : combo->itemText(0));
      combo->lineEdit()->setCursorPosition(0);
    }
    // A setting that would have no effect is disabled, unless it is set and may need resetting.
    combo->setEnabled(isChosen || field.isSet(view.adjustable));
  }
  target_->setEnabled(view.adjustable.target.has_value());
  if (!target_->isSliderDown()) {
    const QSignalBlocker quiet(target_);
    target_->setValue(static_cast<int>(
        std::lround(kStepsPerOctave * std::log2(view.inEffect.target.value_or(1)))));
  }
  role_->setEnabled(std::holds_alternative<std::string>(scope()) && view.role);
  role_->setCurrentIndex(view.role ? static_cast<int>(*view.role) : -1);
  clear_->setEnabled(view.hasOwnSettings);
  clear_->setText(scope() == Scope() ? "Reset the whole recipe" : "Reset these settings");
}

void RecipePanel::showOverrides() {
  constexpr qsizetype kMostLines = 5;
  QStringList lines;
  for (const auto& [role, settings] : study_.recipe.roles) {
    lines << qtText(roleName(role) + ": " + settingsText(settings));
  }
  for (const Override& entry : study_.recipe.overrides) {
    const std::string role = entry.role ? roleName(*entry.role) + " " : "";
    lines << qtText(entry.pattern + ": " + role + settingsText(entry.settings) +
                    stepsText(entry.steps, " "));
  }
  if (const qsizetype more = lines.size() - kMostLines; more > 0) {
    lines = lines.last(kMostLines) << QString("and %1 more").arg(more);
  }
  if (study_.recipe.firstStepKind() != nullptr) {
    lines << qtText(study_.recipe.stepsNotice()) + ".";
  }
  overrides_->setText(lines.isEmpty() ? ""
                                      : "These have settings of their own:\n" + lines.join('\n'));
}

}  // namespace taper
