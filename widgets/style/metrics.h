#pragma once

#include <QApplication>
#include <QFont>

namespace taper {

// The window's one scale of spacing, in pixels, and of type.

inline constexpr int kTight = 4;   ///< Between the parts of one control, or of one form.
inline constexpr int kSpace = 8;   ///< Between controls, and around a page.
inline constexpr int kLoose = 16;  ///< Between groups.

/// Returns the font of the sentence that a page opens on.
inline QFont headlineFont() {
  QFont font = QApplication::font();
  font.setPointSizeF(1.2 * font.pointSizeF());
  font.setWeight(QFont::DemiBold);
  return font;
}

}  // namespace taper
