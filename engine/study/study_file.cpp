#include "engine/study/study_file.h"

#include <array>
#include <mutex>

#include "datasets/io/file_lock.h"
#include "datasets/io/fingerprint.h"
#include "datasets/readers/readers.h"
#include "engine/study/run_json.h"

namespace taper {
namespace {

/// Version 1 always has tensors, and has no log.
constexpr int kStudyVersion = 2;

constexpr const char* kDescription = "study";
constexpr const char* kSketches = "sketches";
constexpr const char* kLog = "log";
constexpr const char* kLogChecksum = "log_checksum";

std::string sketchName(std::size_t tensor) {
  return std::string(kSketches) + "/" + std::to_string(tensor);
}

std::string logChecksumOf(std::string_view text) {
  Fingerprint fingerprint;
  fingerprint.add(text);
  return std::to_string(fingerprint.value);
}

template <class Row>
void writeRows(const Hdf5File& file, const std::string& name, hid_t type, std::span<Row> rows) {
  const Hdf5Id dataset =
      file.createDataset(name, type, {rows.size(), sizeof(Row) / H5Tget_size(type)});
  if (!rows.empty()) {
    file.check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows.data()));
  }
}

template <class Row>
std::vector<Row> readRows(const Hdf5File& file, const std::string& name, hid_t type,
                          const Path& path) {
  const Hdf5Id dataset = file.own(H5Dopen2(file.id(), name.c_str(), H5P_DEFAULT));
  const Shape shape = file.shapeOf(dataset);
  if (shape.size() != 2 || shape[1] != sizeof(Row) / H5Tget_size(type) ||
      shape[0] > File::open(path).stamp().size / sizeof(Row)) {
    refuse(path, "is a damaged study: '" + name + "' has the wrong shape");
  }
  std::vector<Row> rows(shape[0]);
  if (!rows.empty()) {
    file.check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows.data()));
  }
  return rows;
}

/// The study that this process wrote last. `studyVersionOf` forks to try a file safely, which holds
/// up a large process's other threads, and this one needs no trying.
class LastWrittenStudy {
public:
  static LastWrittenStudy& instance() {
    static LastWrittenStudy last;
    return last;
  }

  void set(const Path& path, const FileStamp& stamp) {
    const std::scoped_lock lock(mutex_);
    file_ = {path, stamp};
  }

  bool is(const Path& path) {
    const std::scoped_lock lock(mutex_);
    return path == file_.first && std::filesystem::exists(path) &&
           File::open(path).stamp() == file_.second;
  }

private:
  std::mutex mutex_;
  std::pair<Path, FileStamp> file_;
};

int checkedStudyVersion(const Path& path) {
  File::open(path);
  if (LastWrittenStudy::instance().is(path)) {
    return kStudyVersion;
  }
  const std::optional<std::string> version = studyVersionOf(path);
  if (!version) {
    refuse(path, "is not a study");
  }
  if (version != "1" && version != std::to_string(kStudyVersion)) {
    refuse(path, "is a study from a later version of Taper; upgrade to read it");
  }
  return std::stoi(*version);
}

}  // namespace

bool isStudyFile(const Path& path) {
  return LastWrittenStudy::instance().is(path) || studyVersionOf(path);
}

StudyFile::StudyFile(const Path& path)
    : path_(path), version_(checkedStudyVersion(path)), file_(path) {}

bool StudyFile::hasTensors() const {
  return version_ == 1 || file_.check(H5Lexists(file_.id(), kDescription, H5P_DEFAULT)) > 0;
}

std::string StudyFile::description() const {
  if (!hasTensors()) {
    refuse(path_, "is a study with runs but no tensors; 'taper report' and the window open it");
  }
  const auto text = readRows<char>(file_, kDescription, H5T_NATIVE_UINT8, path_);
  return {text.begin(), text.end()};
}

std::vector<BinRow> StudyFile::sketch(std::size_t tensor) const {
  return readRows<BinRow>(file_, sketchName(tensor), H5T_NATIVE_UINT64, path_);
}

RunLog StudyFile::log() const {
  if (version_ == 1) {
    return {};
  }
  const auto bytes = readRows<char>(file_, kLog, H5T_NATIVE_UINT8, path_);
  const std::string_view text(bytes.data(), bytes.size());
  if (file_.textAttribute(file_.id(), kLogChecksum) != logChecksumOf(text)) {
    refuse(path_, "is a damaged study: its runs do not match their checksum");
  }
  return runLogFromJson(text, path_);
}

void StudyFile::copyTensorsTo(const Hdf5File& other) const {
  for (const char* name : {kDescription, kSketches}) {
    if (file_.check(H5Lexists(file_.id(), name, H5P_DEFAULT)) > 0) {
      other.check(H5Ocopy(file_.id(), name, other.id(), name, H5P_DEFAULT, H5P_DEFAULT));
    }
  }
}

void writeDescription(const Hdf5File& file, std::string_view json) {
  writeRows(file, kDescription, H5T_NATIVE_UINT8, std::span(json));
}

SketchWriter::SketchWriter(const Hdf5File& file)
    : file_(&file),
      group_(file.own(H5Gcreate2(file.id(), kSketches, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT))) {}

// With the group open and no lists of properties, this is quicker than `writeRows`.
void SketchWriter::write(std::size_t tensor, std::span<const BinRow> rows) const {
  const std::array<hsize_t, 2> shape{rows.size(), std::tuple_size_v<BinRow>};
  const Hdf5Id space = file_->own(H5Screate_simple(shape.size(), shape.data(), nullptr));
  const Hdf5Id dataset =
      file_->own(H5Dcreate2(group_, std::to_string(tensor).c_str(), H5T_NATIVE_UINT64, space,
                            H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  if (!rows.empty()) {
    file_->check(H5Dwrite(dataset, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows.data()));
  }
}

RunLog updateStudy(const Path& path, const LogChange& change, const Job& job,
                   const std::function<void(const Hdf5File&)>& writeTensors) {
  const FileLock lock(path, job);
  std::optional<StudyFile> earlier;
  if (isStudyFile(path)) {
    earlier.emplace(path);
  }
  RunLog log = earlier ? earlier->log() : RunLog();
  if (change) {
    change(log);
  }
  const std::string text = runLogToJson(log, path);

  AtomicFile output(path);
  Hdf5File file(output);
  file.setTextAttribute(file.id(), kStudyAttribute, std::to_string(kStudyVersion));
  file.setTextAttribute(file.id(), kLogChecksum, logChecksumOf(text));
  writeRows(file, kLog, H5T_NATIVE_UINT8, std::span(text));
  if (writeTensors) {
    writeTensors(file);
  } else if (earlier) {
    earlier->copyTensorsTo(file);
  }
  file.close();
  output.commit();
  LastWrittenStudy::instance().set(path, File::open(path).stamp());
  return log;
}

}  // namespace taper
