find_package(GTest REQUIRED)

if(TARGET taper_cuda_host)
  add_subdirectory(gpu_harness)
  set(test_gpus taper_harness)
else()
  set(test_gpus taper_no_gpus)
endif()

taper_sources(sources datasets engine kernels)
if(NOT TARGET taper_harness)
  list(FILTER sources EXCLUDE REGEX "^kernels/cuda/")
endif()
add_executable(taper_tests ${sources} support/product_twins.cpp)
target_link_libraries(taper_tests PRIVATE taper_engine ${test_gpus} GTest::gmock GTest::gtest_main)
target_precompile_headers(taper_tests PRIVATE <gmock/gmock.h> <filesystem> <random>)
set(test_programs taper_tests)
# The twins pass vectors of 64 bytes among themselves, without the registers for them.
set_source_files_properties(support/product_twins.cpp PROPERTIES
  COMPILE_OPTIONS "-O1;-fno-inline;-Wno-psabi" SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

add_executable(taper_int8_bench bench/int8_bench.cpp)
target_include_directories(taper_int8_bench SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(taper_int8_bench PRIVATE taper_kernels taper_no_gpus ${DNNL_LIBRARY})

if(TAPER_GUI)
  # Optimized, since the linker gives the whole benchmark its copies of inline functions.
  add_library(taper_monkey OBJECT support/monkey.cpp)
  target_link_libraries(taper_monkey PUBLIC taper_gui Qt6::Test)

  taper_sources(sources app widgets)
  if(NOT TARGET taper_harness)
    list(FILTER sources EXCLUDE REGEX "/device_test")
  endif()
  add_executable(taper_window_tests ${sources} support/qt_main.cpp)
  target_link_libraries(taper_window_tests PRIVATE taper_monkey ${test_gpus} GTest::gmock)
  list(APPEND test_programs taper_window_tests)

  add_executable(taper_window_bench bench/window_bench.cpp)
  target_link_libraries(taper_window_bench PRIVATE taper_monkey taper_no_gpus)
endif()

# The programs again, over the harness, for tests/commands.
if(TARGET taper_harness)
  foreach(program taper taper_gpu_check)
    add_executable(${program}_on_harness)
    target_link_libraries(${program}_on_harness PRIVATE ${program}_main taper_harness)
    set_target_properties(${program}_on_harness PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
endif()

include(GoogleTest)
foreach(program ${test_programs})
  # The code under test is optimized; the tests themselves compile twice as fast without.
  target_compile_options(${program} PRIVATE -O0)
  target_compile_definitions(${program} PRIVATE TAPER_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endforeach()
