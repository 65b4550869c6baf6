cmake_minimum_required(VERSION 3.22)
project(voice_activity LANGUAGES CXX)

find_package(weir REQUIRED)

add_executable(voice_activity voice_activity.cpp)
target_link_libraries(voice_activity PRIVATE weir::weir)
