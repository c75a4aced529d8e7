find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set_target_properties(hyperslab PROPERTIES CXX_VISIBILITY_PRESET hidden)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core MODULE NO_EXTRAS ${binding_sources})
compile_by_folder(_core)
target_link_libraries(_core PRIVATE hyperslab ${CMAKE_DL_LIBS})
# The glue gains nothing from more, and compiles in half the time.
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
# Nothing but the module's entry point is for others.
target_link_options(_core PRIVATE "LINKER:--exclude-libs,ALL")
install(TARGETS _core DESTINATION hyperslab)
