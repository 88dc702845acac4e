// Times the real window on a model, from the user's action until the result is painted, and prints
// the times in milliseconds as JSON.

#include <QElapsedTimer>
#include <QScrollBar>
#include <QSettings>
#include <QSlider>
#include <QTabWidget>
#include <QTemporaryDir>
#include <QThread>
#include <QTreeView>

#include <qcustomplot.h>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/tools/benchmark.h"
#include "tests/support/monkey.h"

namespace taper {
namespace {

constexpr int kRepeats = 21;

/// From `act` until `signal` has come and the window has drawn what it brought.
template <class Signal>
double timeUntil(WindowDriver& driver, Signal signal, const std::function<void()>& act) {
  QEventLoop loop;
  QObject::connect(&driver.window.explorer(), signal, &loop, &QEventLoop::quit,
                   Qt::QueuedConnection);
  QElapsedTimer timer;
  timer.start();
  act();
  loop.exec();
  // Painting is a posted event, and goes to the display when it is handled.
  QApplication::sendPostedEvents();
  return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

std::string summary(const char* name, const std::vector<double>& times) {
  return fmt::format(R"("{}": {{"median": {:.1f}, "p90": {:.1f}}})", name, quantile(times, 0.5),
                     quantile(times, 0.9));
}

void dropAsTensors(WindowDriver& driver, const Path& model) {
  driver.goTo("Tensors");
  driver.drop(model);
}

/// Takes a model's folder and its data.
void measureMap(const Path& model, const Path& data) {
  WindowDriver driver;
  QElapsedTimer timer;
  timer.start();
  driver.drop(model);
  driver.drop(data);
  const auto waitFor = [&](const auto& isDone) {
    while (!isDone() && driver.message().empty()) {
      QTest::qWait(50);
    }
    if (!driver.message().empty()) {
      throw std::runtime_error(driver.message());
    }
    QApplication::sendPostedEvents();
    return timer.elapsed();
  };
  const qint64 first =
      waitFor([label = driver.find<QLabel>("Mixture")] { return !label->text().isEmpty(); });
  const qint64 all = waitFor([&] { return !driver.window.isBusy(); });

  auto* slider = driver.find<QSlider>("Bits");
  int drawings = 0;
  for (const char* name : {"Harm map", "Frontier"}) {
    QObject::connect(driver.find<ChartView>(name)->findChild<QCustomPlot*>(),
                     &QCustomPlot::afterReplot, slider, [&drawings] { ++drawings; });
  }
  std::vector<double> moves;
  for (int move = 1; move <= 5 * kRepeats; ++move) {
    drawings = 0;
    timer.start();
    slider->setValue(slider->minimum() +
                     (slider->maximum() - slider->minimum()) * move / (5 * kRepeats));
    QApplication::sendPostedEvents();
    moves.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
    if (drawings < 2) {
      throw std::runtime_error("the slider's move was not drawn");
    }
    QTest::qWait(20);
  }
  fmt::print("{{\"first\": {}, \"all\": {}, {}}}\n", first, all, summary("slider", moves));
}

void measure(const Path& model) {
  std::vector<double> list;
  std::vector<double> exact;
  for (int round = 0; round < 5; ++round) {
    WindowDriver driver;
    QElapsedTimer timer;
    timer.start();
    list.push_back(
        timeUntil(driver, &Explorer::tensorsChanged, [&] { dropAsTensors(driver, model); }));
    driver.settle();
    exact.push_back(static_cast<double>(timer.elapsed()));
  }

  WindowDriver driver;
  dropAsTensors(driver, model);
  driver.settle();
  driver.find<QTabWidget>("Model charts")
      ->setCurrentWidget(driver.find<ChartView>("Worst tensors"));
  // Every change is to figures that have not been worked out before.
  std::vector<double> target;
  std::vector<double> format;
  std::vector<double> drag;
  for (int round = 0; round < kRepeats; ++round) {
    target.push_back(timeUntil(driver, &Explorer::modelChanged, [&] {
      driver.find<QSlider>("Target slider")->setValue(40 + round);
    }));
    QTest::qWait(30);
  }
  for (int round = 0; round < kRepeats; ++round) {
    auto* choice = driver.find<QComboBox>("Format");
    choice->setEditText(QString("e4m3b%1").arg(round + 8));
    choice->lineEdit()->setModified(true);
    format.push_back(timeUntil(driver, &Explorer::modelChanged,
                               [&] { QTest::keyClick(choice, Qt::Key_Return); }));
    QTest::qWait(30);
  }
  driver.type("Format", "hif8");
  driver.settle();
  auto* worst = driver.find<ChartView>("Worst tensors");
  const Point point = worst->chart().series.at(0).points.at(0);
  QTest::mouseClick(worst, Qt::LeftButton, {}, worst->positionOf(point.x, point.y));
  driver.settle();
  for (int round = 0; round < kRepeats; ++round) {
    drag.push_back(timeUntil(driver, &Explorer::detailChanged, [&] {
      QTest::keyClick(driver.find<ChartView>("Precision"), Qt::Key_Right);
    }));
    QTest::qWait(30);
  }
  fmt::print("{{{}, {}, {}, {}, {}}}\n", summary("list", list), summary("exact", exact),
             summary("target", target), summary("format", format), summary("drag", drag));
}

/// For a model with very many tensors.
void measureScrolling(const Path& model) {
  WindowDriver driver;
  QElapsedTimer whole;
  whole.start();
  const double list =
      timeUntil(driver, &Explorer::tensorsChanged, [&] { dropAsTensors(driver, model); });
  auto* tree = driver.window.findChild<QTreeView*>();
  tree->expandAll();
  QScrollBar* bar = tree->verticalScrollBar();
  std::vector<double> pages;
  // Each time also has whatever else the window did since the page before.
  while (driver.window.explorer().isBusy()) {
    QThread::msleep(16);
    QElapsedTimer timer;
    timer.start();
    bar->setValue((bar->value() + bar->pageStep()) % std::max(bar->maximum(), 1));
    QApplication::processEvents();
    pages.push_back(static_cast<double>(timer.nsecsElapsed()) / 1e6);
  }
  fmt::print(
      R"({{"list": {:.0f}, "exact": {}, "scroll": {{"median": {:.1f}, "p99": {:.0f}, "max": {:.0f}}}}})"
      "\n",
      list, whole.elapsed(), quantile(pages, 0.5), quantile(pages, 0.99), quantile(pages, 1));
}

/// Takes a seed, a number of actions, and the files to drop.
void measureStalls(const QStringList& arguments) {
  const QTemporaryDir outputs;
  std::vector<Path> inputs;
  std::ranges::transform(arguments.mid(2), std::back_inserter(inputs), pathOf);
  Monkey monkey(arguments.at(0).toUInt(), inputs, pathOf(outputs.path()));
  monkey.setPatience(2500);
  for (int left = arguments.at(1).toInt(); left > 0; --left) {
    monkey.act();
  }
  const nlohmann::json result{{"stalls", monkey.stalls()}, {"counts", monkey.counts()}};
  fmt::print("{}\n", result.dump());
}

}  // namespace
}  // namespace taper

int main(int argc, char** argv) {
  try {
    const QTemporaryDir settings;
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings.path());
    QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    const QStringList arguments = QApplication::arguments();
    if (arguments.value(1) == "random") {
      taper::measureStalls(arguments.mid(2));
      return 0;
    }
    if (arguments.value(1) == "map") {
      taper::measureMap(taper::pathOf(arguments.value(2)), taper::pathOf(arguments.value(3)));
      return 0;
    }
    (arguments.value(2) == "scroll" ? taper::measureScrolling
                                    : taper::measure)(taper::pathOf(arguments.value(1)));
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
