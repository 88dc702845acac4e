#pragma once

#include <QElapsedTimer>
#include <random>

#include "tests/support/window_driver.h"

namespace taper {

/// Works the window at random, and answers every dialog. Its choices follow from the seed, though
/// what they meet depends on how far the jobs have come.
class Monkey {
public:
  /// It drops the `inputs` on the window, and saves into `outputs`.
  Monkey(std::uint32_t seed, std::vector<Path> inputs, Path outputs);

  /// After some drops it then waits this long for the window's jobs, or its next drop would replace
  /// a large file before that has opened.
  void setPatience(int milliseconds) { patienceMs_ = milliseconds; }

  void act();
  /// Ends the window as it is, with whatever it is doing, and opens another.
  void reopen();

  WindowDriver& driver() { return *driver_; }
  /// By the action before it, the longest that the GUI thread has been away from its events, in
  /// milliseconds.
  const std::map<std::string, qint64>& stalls() const { return stalls_; }
  /// How many times it has done each kind of thing.
  const std::map<std::string, int>& counts() const { return counts_; }

private:
  int below(qsizetype count) { return static_cast<int>(random_() % count); }
  /// One that the user could reach. Null if there is none.
  template <class Widget>
  Widget* any();
  QPoint somewhereIn(const QWidget& widget);
  void note(const std::string& kind, const QString& detail);
  void beat();
  void answer(QWidget& dialog);

  void dropFile();
  void switchTab();
  void switchPage();
  void moveSlider();
  void clickButton();
  void chooseInList();
  void typeInField();
  void clickRow();
  void dragChart();
  void pressKey();
  void useMenu();

  std::mt19937 random_;
  std::vector<Path> inputs_;
  Path outputs_;
  int patienceMs_ = 0;
  std::optional<WindowDriver> driver_;
  QTimer heart_;
  QElapsedTimer sinceBeat_;
  std::string lastAction_;
  std::map<std::string, qint64> stalls_;
  std::map<std::string, int> counts_;
};

}  // namespace taper
