#include "datasets/tensor_note.h"

#include <nlohmann/json.hpp>

#include "datasets/io/json_file.h"
#include "kernels/formats/catalog.h"

namespace taper {

std::string noteText(const TensorNote& note) {
  nlohmann::ordered_json json = {
      {"version", TensorNote::kVersion}, {"role", roleName(note.role)}, {"axis", note.axes.text()}};
  if (note.step) {
    json["step"] = *note.step;
  }
  if (note.format != nullptr) {
    json["format"] = note.format->name;
    json["shape"] = note.shape;
  }
  if (!note.scales.empty()) {
    json["scales"] = note.scales;
    json["view"] = {note.grid.matrices, note.grid.rows, note.grid.columns};
    json["tile"] = {note.grid.tileRows, note.grid.tileColumns};
  }
  if (!note.globalScale.empty()) {
    json["global_scale"] = note.globalScale;
  }
  return jsonText(json);
}

std::optional<TensorNote> noteOf(const Tensor& tensor) {
  if (tensor.note.empty()) {
    return std::nullopt;
  }
  try {
    const nlohmann::json json = parseJson(tensor.note, tensor.file);
    if (json.at("version").get<int>() > TensorNote::kVersion) {
      refuse(tensor.file, "was written by a later version of Taper; upgrade to read it");
    }
    TensorNote note{.role = roleNamed(json.value("role", "")).value_or(Role::Weight),
                    .axes = Axes::parse(json.value("axis", "")).value_or(Axes{}),
                    .scales = json.value("scales", ""),
                    .globalScale = json.value("global_scale", "")};
    if (json.contains("step")) {
      note.step = json.at("step").get<std::size_t>();
    }
    if (json.contains("format")) {
      note.format = &formatNamed(json.at("format").get<std::string>());
      note.shape = json.at("shape").get<Shape>();
    }
    if (!note.scales.empty()) {
      const auto view = json.at("view").get<std::array<std::size_t, 3>>();
      const auto tile = json.at("tile").get<std::array<std::size_t, 2>>();
      note.grid = {view[0], view[1], view[2], tile[0], tile[1]};
    }
    return note;
  } catch (const nlohmann::json::exception& error) {
    refuse(tensor.file, "has damaged Taper metadata: " + jsonCause(error));
  }
}

}  // namespace taper
