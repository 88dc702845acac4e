find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
# Debian's CMake files for libzip ask for its command-line tools, so pkg-config finds it.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET GLOBAL zlib)
pkg_check_modules(liblzf REQUIRED IMPORTED_TARGET GLOBAL liblzf)
pkg_check_modules(oniguruma REQUIRED IMPORTED_TARGET GLOBAL oniguruma)
pkg_check_modules(images REQUIRED IMPORTED_TARGET GLOBAL libturbojpeg libpng libexif)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET GLOBAL icu-uc)
pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET GLOBAL hdf5-serial hdf5)

# ONNX's CMake files name Protobuf's target without looking for it.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_library(taper_reader_libraries INTERFACE)
target_link_libraries(taper_reader_libraries INTERFACE PkgConfig::libzip PkgConfig::liblzf
  PkgConfig::oniguruma PkgConfig::images
  PkgConfig::utf8proc PkgConfig::zlib PkgConfig::icu onnx_proto)

taper_sources(sources .)
add_library(taper_datasets STATIC ${sources})
target_link_libraries(taper_datasets
  PUBLIC taper_kernels fmt::fmt nlohmann_json::nlohmann_json PkgConfig::hdf5
  PRIVATE taper_reader_libraries)
# These loop over every value, and g++ vectorizes such loops only from -O3.
set_source_files_properties(io/transposition.cpp readers/gguf_blocks.cpp
  conventions/quantized/tiled_numbers.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3;-funroll-loops>" SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(taper_datasets PRIVATE ${taper_common_headers})
