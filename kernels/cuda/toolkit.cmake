# Looks for the CUDA toolkit as TAPER_CUDA says. Sets taper_has_cuda, and if so
# taper_oldest_capability and taper_nvcc_options.

set(taper_has_cuda FALSE)
if(NOT TAPER_CUDA)
  return()
endif()

# NVIDIA's installer leaves its folder off the path.
find_program(TAPER_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TAPER_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  # A toolkit may be too old for the C++ compiler, so it is tried before it is relied on.
  set(ENV{CUDACXX} ${TAPER_NVCC})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
endif()
include(CheckLanguage)
check_language(CUDA)

if(NOT CMAKE_CUDA_COMPILER)
  set(lack "no nvcc was found that works with this C++ compiler")
  # Look again next time.
  unset(CMAKE_CUDA_COMPILER CACHE)
else()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  find_path(TAPER_CUBLAS_HEADERS cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
    set(lack "nvcc ${CMAKE_CUDA_COMPILER_VERSION} is older than 12")
  elseif(NOT TAPER_CUBLAS_HEADERS)
    set(lack "the toolkit lacks cuBLAS's headers")
  endif()
endif()
if(lack AND TAPER_CUDA STREQUAL "AUTO")
  message(STATUS "Building without the CUDA engine: ${lack}")
  return()
elseif(lack)
  message(FATAL_ERROR "TAPER_CUDA is ${TAPER_CUDA}, but ${lack}")
endif()
set(taper_has_cuda TRUE)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # It does not know this flag of nvcc's yet.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

# Every architecture from 7.0 to 9.0 that this toolkit has. The source differs only between 7.x and
# the rest, so it is compiled twice and assembled for each. Later cards get the PTX.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
  OUTPUT_VARIABLE offered COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" offered "${offered}")
list(SORT offered)
set(plain ${offered})
list(FILTER plain INCLUDE REGEX "^sm_7[0-9]$")
list(FILTER offered INCLUDE REGEX "^sm_(8[0-9]|90)$")
list(JOIN offered "," with_tensor_cores)
set(taper_nvcc_options "--generate-code=arch=compute_80,code=[${with_tensor_cores},compute_80]")
set(taper_oldest_capability 80)
if(plain)
  list(GET plain 0 oldest)
  string(REPLACE "sm_" "" taper_oldest_capability ${oldest})
  list(JOIN plain "," plain)
  list(APPEND taper_nvcc_options
    "--generate-code=arch=compute_${taper_oldest_capability},code=[${plain}]")
endif()

list(APPEND taper_nvcc_options
  # As on the processor, only the products ask for fused multiply-adds.
  --fmad=false
  --expt-relaxed-constexpr
  -Wno-deprecated-gpu-targets
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
)
if(TAPER_WERROR)
  list(APPEND taper_nvcc_options --Werror=all-warnings)
endif()
