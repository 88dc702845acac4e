# Configured alone, this folder builds only taper_gpu_check, and needs only CMake and the toolkit.
cmake_minimum_required(VERSION 3.22)
project(taper_kernels LANGUAGES CXX)
include(compiler.cmake)

find_package(OpenMP REQUIRED COMPONENTS CXX)

# What every device shares.
taper_sources(sources base formats statistics scaling product ffn network device check)
list(FILTER sources EXCLUDE REGEX "_main.cpp$")
add_library(taper_core STATIC ${sources})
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
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
# oneDNN's own CMake package would ask for OpenCL's headers too.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)

taper_sources(sources cpu selection)
add_library(taper_kernels STATIC ${sources})
target_include_directories(taper_kernels SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(taper_kernels
  PUBLIC taper_core
  PRIVATE Eigen3::Eigen hwy::hwy OpenMP::OpenMP_CXX ${DNNL_LIBRARY}
)
target_compile_definitions(taper_kernels PRIVATE EIGEN_DONT_PARALLELIZE)
target_compile_options(taper_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
# These set up an instruction set for all that follows them, or have oneDNN's or Eigen's names.
set_source_files_properties(cpu/simd.cpp cpu/product/highway.cpp cpu/product/bf16.cpp
  cpu/product/vnni.cpp cpu/network/float_product.cpp cpu/matrix_view.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
