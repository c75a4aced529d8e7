cmake_minimum_required(VERSION 3.24)
project(read_part LANGUAGES CXX)

find_package(hyperslab 0.1 REQUIRED)

add_executable(read_part read_part.cpp)
target_link_libraries(read_part PRIVATE hyperslab::hyperslab)
