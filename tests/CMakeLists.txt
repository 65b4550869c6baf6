find_package(GTest REQUIRED)

# weir_test(<folder> <libraries>...) makes one test program of the sources in tests/<folder>.
function(weir_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${folder}_test PRIVATE -O0) # Tests take longer to build than to run.
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

weir_test(kernels weir_kernels)
weir_test(transform weir_transform)
weir_test(runtime weir_runtime)
weir_test(api weir::weir)
weir_test(realtime weir_cli)
weir_test(tf_api tensorflow)
set_property(TARGET api_test realtime_test APPEND PROPERTY COMPILE_DEFINITIONS WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(building_example ${PROJECT_SOURCE_DIR}/examples/graphs/building.cpp)
target_compile_options(building_example PRIVATE -O0)
target_link_libraries(building_example PRIVATE weir::weir)
add_test(NAME building_example COMMAND building_example)
set_tests_properties(building_example PROPERTIES PASS_REGULAR_EXPRESSION "eager: 1 0.5 0.25, model: 1 0.5 0.25")
