cmake_minimum_required(VERSION 3.22)
project(weir VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "An engine for tensor graphs that hold state")

option(WEIR_COMMAND "Build the weir command" ON)
option(WEIR_PYTHON "Build the Python package into python/ of the build tree" OFF)
set(WEIR_BENCH_PEERS "" CACHE PATH "Where ./dev bench has put the other runtimes")
option(WEIR_TESTS "Build the tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Layers.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(WEIR_COMMAND)
  add_subdirectory(src/cli)
endif()
if(WEIR_PYTHON)
  add_subdirectory(python)
endif()

if(WEIR_BENCH_PEERS)
  add_subdirectory(bench/runners EXCLUDE_FROM_ALL)
endif()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
