#pragma once

class QStyle;

namespace taper {

/// Makes the Fusion style, with check boxes that show on dark colours too. The caller owns it.
QStyle* makeStyle();

}  // namespace taper
