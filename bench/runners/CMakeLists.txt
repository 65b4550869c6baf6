# One program for each engine, so that no two share a process.

add_library(bench_harness STATIC harness.cpp)
target_include_directories(bench_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_harness PUBLIC weir_cli)

function(bench_runner engine)
  add_executable(run_${engine} run_${engine}.cpp)
  target_include_directories(run_${engine} SYSTEM PRIVATE ${WEIR_BENCH_PEERS}/include/${engine})
  list(TRANSFORM ARGN PREPEND ${WEIR_BENCH_PEERS}/lib/${engine}/)
  target_link_libraries(run_${engine} PRIVATE bench_harness ${ARGN})
  set_target_properties(run_${engine} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

file(GLOB openvino RELATIVE ${WEIR_BENCH_PEERS}/lib/openvino ${WEIR_BENCH_PEERS}/lib/openvino/libopenvino.so.*)

bench_runner(weir)
bench_runner(tensorflow libtensorflow_cc.so.2 libtensorflow_framework.so.2)
bench_runner(onnxruntime libonnxruntime.so.1)
bench_runner(openvino ${openvino})

# TensorFlow's runner again, on Weir's libtensorflow.
add_executable(run_c_api run_tensorflow.cpp)
target_link_libraries(run_c_api PRIVATE bench_harness tensorflow)
set_target_properties(run_c_api PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(run_eager run_eager.cpp)
target_link_libraries(run_eager PRIVATE weir::weir)
set_target_properties(run_eager PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
