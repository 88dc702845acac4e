# Configured alone, this folder builds only taper_gpu_check, and needs only CMake and the toolkit.
cmake_minimum_required(VERSION 3.22)
project(taper_kernels LANGUAGES CXX)
include(compiler.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)

# What every device shares.
add_library(taper_core STATIC
  check/checked_gpu.cpp
  check/ffn_cases.cpp
  check/ffn_checks.cpp
  check/kernel_checks.cpp
  check/network_checks.cpp
  check/operand_cases.cpp
  check/operation_cases.cpp
  check/pass_checks.cpp
  check/sample_values.cpp
  ffn/reference.cpp
  formats/catalog.cpp
  formats/codec.cpp
  formats/format.cpp
  formats/rounding.cpp
  network/array.cpp
  network/compute.cpp
  network/memory_pool.cpp
  network/reference.cpp
  parallel.cpp
  product/byte_code.cpp
  product/operands.cpp
  scaling/scale_rules.cpp
  scaling/scale_table.cpp
  scaling/tile_grid.cpp
  statistics/difference_sums.cpp
  statistics/error_sums.cpp
  statistics/ranks.cpp
  statistics/sketch.cpp
  statistics/sketch_counts.cpp
  trial.cpp
)
target_include_directories(taper_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(taper_core PRIVATE OpenMP::OpenMP_CXX)

add_subdirectory(cuda)
add_library(taper_gpu_check_main OBJECT check/gpu_check_main.cpp)
target_link_libraries(taper_gpu_check_main PUBLIC taper_core)
add_executable(taper_gpu_check)
target_link_libraries(taper_gpu_check PRIVATE taper_gpu_check_main taper_gpus)
if(PROJECT_IS_TOP_LEVEL)
  return()
endif()

find_package(hwy REQUIRED)
# oneDNN's own CMake package would ask for OpenCL's headers too.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)

add_library(taper_kernels STATIC
  cpu/buffer.cpp
  cpu/cpu_device.cpp
  cpu/cpu_trials.cpp
  cpu/ffn/ceilings.cpp
  cpu/ffn/coded_ffn.cpp
  cpu/ffn/dense_ffn.cpp
  cpu/host.cpp
  cpu/kernels.cpp
  cpu/network/cpu_compute.cpp
  cpu/network/float_product.cpp
  cpu/network/operand_encoder.cpp
  cpu/product/bf16.cpp
  cpu/product/operand_product.cpp
  cpu/product/packed_tokens.cpp
  cpu/product/packed_weights.cpp
  cpu/product/portable.cpp
  cpu/product/product.cpp
  cpu/product/sparse_product.cpp
  cpu/quantizer.cpp
  cpu/reference.cpp
  cpu/scaler.cpp
  cpu/simd.cpp
  cpu/sketcher.cpp
  cpu/value_reader.cpp
  device_choice.cpp
)
target_include_directories(taper_kernels SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(taper_kernels
  PUBLIC taper_core
  PRIVATE hwy::hwy OpenMP::OpenMP_CXX ${DNNL_LIBRARY}
)
target_compile_options(taper_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
# Each of these sets up an instruction set for all that follows it.
set_source_files_properties(cpu/simd.cpp cpu/product/bf16.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
