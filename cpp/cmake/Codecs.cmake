# The blosc2 wheel's static library holds every codec but bzip2.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('blosc2').submodule_search_locations[0])"
  OUTPUT_VARIABLE blosc2_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Blosc2 CONFIG REQUIRED
             PATHS "${blosc2_wheel}/lib/cmake/blosc2" "${blosc2_wheel}/lib64/cmake/blosc2"
             NO_DEFAULT_PATH)
target_link_libraries(hyperslab PRIVATE $<BUILD_INTERFACE:Blosc2::blosc2_static> ${CMAKE_DL_LIBS})

# The Python module borrows Python's bz2 instead, and so needs no system library.
if(NOT HYPERSLAB_PYTHON)
  find_package(BZip2)
  if(BZIP2_FOUND)
    set_property(SOURCE cpp/src/codec/bzip2.cpp PROPERTY COMPILE_DEFINITIONS HYPERSLAB_HAS_LIBBZ2)
    target_include_directories(hyperslab SYSTEM PRIVATE ${BZIP2_INCLUDE_DIRS})
    target_link_libraries(hyperslab PRIVATE ${BZIP2_LIBRARIES})
  endif()
endif()
