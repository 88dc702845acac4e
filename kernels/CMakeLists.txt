cmake_minimum_required(VERSION 3.22)
project(taper_kernels LANGUAGES CXX)
include(compiler.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)

add_library(taper_kernels STATIC
  cpu/kernels.cpp
  cpu/parallel.cpp
  cpu/reference.cpp
  cpu/scaler.cpp
  cpu/simd.cpp
  cpu/sketcher.cpp
  formats/catalog.cpp
  formats/codec.cpp
  formats/format.cpp
  formats/rounding.cpp
  scaling/scale_rules.cpp
  scaling/scale_table.cpp
  scaling/tile_grid.cpp
  statistics/error_sums.cpp
  statistics/sketch.cpp
)
target_include_directories(taper_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(taper_kernels PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
target_compile_options(taper_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
