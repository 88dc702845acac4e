#pragma once

#include <QTimer>

#include "app/gui/pages/model_job_page.h"
#include "engine/tuning/harm_map.h"

class QStackedWidget;

namespace taper {

class MapView;
class ModelChoices;

/// Keeps a map of the session's model up to date while it is shown: first a glance at the selected
/// recipe, and then all that are ticked. It measures and exports what the user mixes there.
class ModelPage : public ModelJobPage {
public:
  explicit ModelPage(Session& session);

  void shown() override { refreshTimer_.start(); }
  void cancel() override;
  bool isBusy() const override;
  bool takeDropped(const std::vector<Path>& paths) override;
  std::vector<SectionMaker> sections() const override;
  void exportChart() override;

private:
  /// What a map is made from.
  struct MapSource {
    ModelSetup setup;
    std::vector<Recipe> recipes;  ///< The selected one first.
    MapDepth depth = MapDepth::Glance;
  };

  QWidget* makeWelcome();
  void connectChoices();
  MapSource wantedSource() const;

  /// Starts on a new map, unless the one that is shown or being made will do.
  void refresh();
  void startMapping(const MapSource& source);
  void showMap(const MapSource& source, const std::shared_ptr<const HarmMap>& map,
               const std::shared_ptr<FittedWeights>& fitted);
  void onJobEnded();

  /// Runs an action now, or once the rivals have been mapped. It is refused while other work runs.
  void whenMapped(const std::function<void()>& action);
  void measure();
  void exportMixture();
  void showStaircase();

  QStackedWidget* stack_;
  ModelChoices* choices_;
  MapView* view_;
  RecipeSetPanel* recipes_;

  std::optional<MapSource> shown_;
  std::optional<MapSource> mapping_;       ///< Set while a job makes a map.
  std::shared_ptr<FittedWeights> fitted_;  ///< What GPTQ has made for the map's candidates.
  std::function<void()> afterMapping_;
  std::string staircaseOf_;  ///< Names what the staircase shows, or is about to.
  QTimer refreshTimer_;
  QTimer staircaseTimer_;
  JobTracker staircaseJobs_;
};

}  // namespace taper
