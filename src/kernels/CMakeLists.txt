find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Only Highway's headers are used: its library calibrates a timer when it loads, which takes milliseconds.
weir_layer(kernels USES base LIBRARIES Eigen3::Eigen)
target_include_directories(weir_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(weir_kernels PRIVATE HWY_WANT_SSSE3=1 HWY_DISABLED_TARGETS=HWY_SSE4)
else()
  target_compile_definitions(weir_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC inlines Highway's NEON code only into code of the same target. Only the checksum uses the crypto
  # extension, and it asks the processor first.
  target_compile_options(weir_kernels PRIVATE -march=armv8-a+crypto)
endif()
