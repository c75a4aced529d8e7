# The blosc2 wheel's static library holds every codec but bzip2.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# codec/libraries.hpp retypes the prototypes of the version that pyproject.toml pins.
file(STRINGS "${PROJECT_SOURCE_DIR}/pyproject.toml" blosc2_pin REGEX "^requires = ")
string(REGEX REPLACE ".*blosc2==([0-9.]+).*" "\\1" blosc2_pin "${blosc2_pin}")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.metadata as m; print(m.version('blosc2'))"
  OUTPUT_VARIABLE blosc2_version OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT blosc2_version STREQUAL blosc2_pin)
  message(FATAL_ERROR "hyperslab needs blosc2 ${blosc2_pin}, but found '${blosc2_version}'. Run: "
                      "${Python_EXECUTABLE} -m pip install blosc2==${blosc2_pin}")
endif()

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('blosc2').submodule_search_locations[0])"
  OUTPUT_VARIABLE blosc2_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Blosc2 CONFIG REQUIRED
             PATHS "${blosc2_wheel}/lib/cmake/blosc2" "${blosc2_wheel}/lib64/cmake/blosc2"
             NO_DEFAULT_PATH)
target_include_directories(hyperslab SYSTEM PRIVATE
                           $<TARGET_PROPERTY:Blosc2::blosc2_static,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(hyperslab PRIVATE ${CMAKE_DL_LIBS} rt m)

# The codecs are merged into our archive with their symbols made local, since a program may have a
# zstd, a zlib-ng or a Blosc of its own.
set_target_properties(hyperslab PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
add_custom_command(TARGET hyperslab POST_BUILD VERBATIM
  COMMAND sh "${CMAKE_CURRENT_LIST_DIR}/absorb_archive.sh" $<TARGET_FILE:hyperslab>
          $<TARGET_FILE:Blosc2::blosc2_static> "${CMAKE_LINKER}" "${CMAKE_NM}" "${CMAKE_OBJCOPY}"
          "${CMAKE_AR}")

# The Python module borrows Python's bz2 instead, and so needs no system library.
if(NOT HYPERSLAB_PYTHON)
  find_package(BZip2)
  if(BZIP2_FOUND)
    set_property(SOURCE cpp/src/codec/bzip2.cpp PROPERTY COMPILE_DEFINITIONS HYPERSLAB_HAS_LIBBZ2)
    target_include_directories(hyperslab SYSTEM PRIVATE ${BZIP2_INCLUDE_DIRS})
    target_link_libraries(hyperslab PRIVATE ${BZIP2_LIBRARIES})
  endif()
endif()
