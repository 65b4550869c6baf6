cmake_minimum_required(VERSION 3.22)
project(learn_sine LANGUAGES CXX)

find_package(weir REQUIRED)

add_executable(learn_sine learn_sine.cpp)
target_link_libraries(learn_sine PRIVATE weir::weir)
