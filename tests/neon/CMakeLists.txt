# A project of its own for ./dev neon: the kernels and their tests, cross-compiled for Arm and run under QEMU.
# All that they need is header-only, so the host's packages serve.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(weir_neon LANGUAGES CXX)

cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(CMAKE_BUILD_TYPE Release)
include(${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)
file(GLOB fmt_DIR /usr/lib/*/cmake/fmt)

add_subdirectory(${PROJECT_SOURCE_DIR}/src/base base)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/kernels kernels)

set(GOOGLETEST /usr/src/googletest/googletest)
file(GLOB sources CONFIGURE_DEPENDS ../kernels/*.cpp)
add_executable(kernels_test ${sources} ${GOOGLETEST}/src/gtest-all.cc ${GOOGLETEST}/src/gtest_main.cc)
target_include_directories(kernels_test PRIVATE .. ${GOOGLETEST})
target_compile_options(kernels_test PRIVATE -O1)
target_link_libraries(kernels_test PRIVATE weir_kernels -static)
