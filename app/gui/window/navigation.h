#pragma once

#include <QListWidget>

namespace taper {

/// The list of pages at the window's left edge.
class Navigation : public QListWidget {
public:
  explicit Navigation(const QStringList& pages);
};

}  // namespace taper
