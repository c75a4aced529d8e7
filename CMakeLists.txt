cmake_minimum_required(VERSION 3.24)
project(hyperslab VERSION 0.1.0 LANGUAGES C CXX)

if(SKBUILD)
  set(HYPERSLAB_PYTHON ON CACHE BOOL "" FORCE)
endif()
option(HYPERSLAB_PYTHON "Build the Python module instead of the installable C++ library" OFF)
option(HYPERSLAB_MPI "Give C++ users a Communicator for MPI_Comm" OFF)
option(HYPERSLAB_TESTS "Build the C++ tests" OFF)
option(HYPERSLAB_FUZZ "Build the fuzz targets with libFuzzer (needs Clang)" OFF)
option(HYPERSLAB_WERROR "Treat warnings as errors" OFF)
set(HYPERSLAB_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra $<$<BOOL:${HYPERSLAB_WERROR}>:-Werror>)
if(HYPERSLAB_SANITIZE)
  add_compile_options(-fsanitize=${HYPERSLAB_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${HYPERSLAB_SANITIZE})
endif()
if(HYPERSLAB_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
add_library(hyperslab STATIC ${core_sources})
add_library(hyperslab::hyperslab ALIAS hyperslab)
target_compile_features(hyperslab PUBLIC cxx_std_20)
target_include_directories(hyperslab
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/src>)
find_package(Threads REQUIRED)
target_link_libraries(hyperslab PUBLIC Threads::Threads)
if(HYPERSLAB_SANITIZE)
  # These builds are not optimised, so most of their time goes to parsing the standard library.
  target_precompile_headers(hyperslab PRIVATE
    <algorithm> <chrono> <cmath> <complex> <condition_variable> <filesystem> <functional> <map>
    <memory> <mutex> <numeric> <optional> <ranges> <span> <thread> <unordered_map> <variant> <vector>)
endif()

include(cpp/cmake/Codecs.cmake)
if(HYPERSLAB_PYTHON)
  include(cpp/cmake/PythonModule.cmake)
else()
  include(cpp/cmake/Library.cmake)
endif()
if(HYPERSLAB_TESTS OR HYPERSLAB_FUZZ)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
endif()
