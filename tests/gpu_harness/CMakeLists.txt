find_package(Boost CONFIG REQUIRED COMPONENTS context)

add_library(taper_harness STATIC
  cublas.cpp
  fibers.cpp
  harness.cpp
  kernels.cpp
  runtime.cpp
  twins.cpp
)
target_link_libraries(taper_harness
  PUBLIC taper_core taper_cuda_headers
  PRIVATE Boost::context
  INTERFACE $<TARGET_OBJECTS:taper_cuda_host>
)
add_dependencies(taper_harness taper_cuda_host)
target_compile_definitions(taper_harness PRIVATE TAPER_SIMT_TWINS="tests/gpu_harness/twins.h")
# Kernels view memory as several types, and their own arrays are checked too.
target_compile_options(taper_harness PRIVATE -fno-strict-aliasing -D_GLIBCXX_ASSERTIONS)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=address" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # ASan cannot follow an exception on a fiber's stack.
  target_compile_options(taper_harness PRIVATE --param=asan-stack=0)
endif()
