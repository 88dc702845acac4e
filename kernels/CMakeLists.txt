cmake_minimum_required(VERSION 3.22)
project(taper_kernels LANGUAGES CXX)
include(compiler.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)
# oneDNN's own CMake package would ask for OpenCL's headers too.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)

add_library(taper_kernels STATIC
  cpu/buffer.cpp
  cpu/ffn/ceilings.cpp
  cpu/ffn/coded_ffn.cpp
  cpu/ffn/dense_ffn.cpp
  cpu/host.cpp
  cpu/cpu_device.cpp
  cpu/cpu_trials.cpp
  cpu/quantizer.cpp
  cpu/value_reader.cpp
  trial.cpp
  cpu/kernels.cpp
  parallel.cpp
  cpu/product/bf16.cpp
  cpu/product/packed_tokens.cpp
  cpu/product/packed_weights.cpp
  cpu/product/portable.cpp
  cpu/product/product.cpp
  cpu/product/sparse_product.cpp
  cpu/reference.cpp
  cpu/scaler.cpp
  cpu/simd.cpp
  cpu/sketcher.cpp
  statistics/sketch_counts.cpp
  ffn/reference.cpp
  formats/catalog.cpp
  formats/codec.cpp
  formats/format.cpp
  formats/rounding.cpp
  product/byte_code.cpp
  product/operands.cpp
  scaling/scale_rules.cpp
  scaling/scale_table.cpp
  scaling/tile_grid.cpp
  statistics/error_sums.cpp
  statistics/sketch.cpp
)
target_include_directories(taper_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(taper_kernels SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(taper_kernels PRIVATE hwy::hwy OpenMP::OpenMP_CXX ${DNNL_LIBRARY})
target_compile_options(taper_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
