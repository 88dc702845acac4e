#pragma once

#include <functional>

#include "datasets/io/hdf5.h"
#include "datasets/tensor/sketched_tensor.h"
#include "engine/study/study_run.h"

namespace taper {

// A study's file has two parts, each of which is replaced without touching the other: its tensors,
// with their sketches, and its log of runs. docs/files.md has the format.

/// Whether a file is a study of any version. Throws InputError for a damaged HDF5 file.
bool isStudyFile(const Path& path);

/// A study that is open for reading. All failures throw InputError.
class StudyFile {
public:
  /// Refuses a file that is no study, or that is from a later version.
  explicit StudyFile(const Path& path);

  bool hasTensors() const;

  /// Returns the JSON that describes the tensors.
  std::string description() const;
  std::vector<BinRow> sketch(std::size_t tensor) const;
  RunLog log() const;

  void copyTensorsTo(const Hdf5File& other) const;

private:
  Path path_;
  int version_;
  Hdf5File file_;
};

/// These two write a study's tensors.
void writeDescription(const Hdf5File& file, std::string_view json);

class SketchWriter {
public:
  /// `file` must outlive the writer.
  explicit SketchWriter(const Hdf5File& file);

  void write(std::size_t tensor, std::span<const BinRow> rows) const;

private:
  const Hdf5File* file_;
  Hdf5Id group_;
};

using LogChange = std::function<void(RunLog&)>;

/// Changes a study, or makes one in place of any other file, and returns its new log. Other writers
/// wait their turn, so none loses what another has added. Either function may be empty, which
/// leaves that part as it is.
RunLog updateStudy(const Path& path, const LogChange& change, const Job& job,
                   const std::function<void(const Hdf5File&)>& writeTensors = {});

}  // namespace taper
