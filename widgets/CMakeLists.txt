add_library(taper_widgets STATIC
  banner.cpp
  chart_deck.cpp
  charts/axis_style.cpp
  charts/cell_map.cpp
  charts/chart_export.cpp
  charts/chart_plot.cpp
  charts/chart_view.cpp
  charts/readout.cpp
  charts/series_graph.cpp
  charts/series_style.cpp
  compare_page.cpp
  compare_panel.cpp
  ffn_page.cpp
  ffn_panel.cpp
  field_form.cpp
  file_dialogs.cpp
  findings_view.cpp
  heat_map_panel.cpp
  memory_page.cpp
  memory_panel.cpp
  model_page.cpp
  model_panel.cpp
  preferences.cpp
  raw_dialog.cpp
  recipe_panel.cpp
  recipe_set_panel.cpp
  report/report_blocks.cpp
  report/report_export.cpp
  report/report_pdf.cpp
  style.cpp
  table_view.cpp
  tensor_tree.cpp
  tensor_tree_model.cpp
  tensors_page.cpp
  theme.cpp
  train_page.cpp
  train_panel.cpp
  watch_page.cpp
  watch_panel.cpp
  welcome_page.cpp
)
set_target_properties(taper_widgets PROPERTIES AUTOMOC ON)
target_link_libraries(taper_widgets PUBLIC taper_engine Qt6::Widgets Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)
target_compile_definitions(taper_widgets PUBLIC QCUSTOMPLOT_USE_LIBRARY)
# Parsing Qt's headers is most of the time that each file takes to compile.
target_precompile_headers(taper_widgets PRIVATE <QtWidgets> <qcustomplot.h>)
