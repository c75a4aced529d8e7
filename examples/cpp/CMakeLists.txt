cmake_minimum_required(VERSION 3.24)
project(hyperslab_examples LANGUAGES CXX)

find_package(hyperslab 0.1 REQUIRED)

foreach(example read_part read_mesh write_wave)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE hyperslab::hyperslab)
endforeach()
