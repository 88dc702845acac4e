#pragma once

#include <memory>
#include <string>

#include <zip.h>

#include "datasets/io/file.h"

namespace taper {

struct ZipDiscarder {
  void operator()(zip_t* zip) const { zip_discard(zip); }
};

/// An archive whose unwritten changes are dropped when it goes.
using ZipArchive = std::unique_ptr<zip_t, ZipDiscarder>;

/// Opens `path` with libzip's `flags`. Errors name `shownPath`.
inline ZipArchive openZip(const Path& path, int flags, const Path& shownPath) {
  int code = 0;
  ZipArchive archive(zip_open(path.c_str(), flags, &code));
  if (!archive) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    refuse(shownPath, code == ZIP_ER_NOZIP ? "is a truncated zip archive: its directory is missing"
                                           : "cannot be opened as a zip archive: " + cause);
  }
  return archive;
}

}  // namespace taper
