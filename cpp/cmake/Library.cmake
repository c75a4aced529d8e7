# Installs the library for C++ users, who find it with find_package(hyperslab).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(GLOB public_headers CONFIGURE_DEPENDS cpp/include/hyperslab/*.hpp)
if(HYPERSLAB_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  # Only mpi.hpp uses it, so the archive itself suits any MPI.
  target_link_libraries(hyperslab INTERFACE MPI::MPI_CXX)
else()
  list(FILTER public_headers EXCLUDE REGEX "/mpi\\.hpp$")
endif()

# The target all_verify_interface_header_sets compiles each of these alone.
target_sources(hyperslab PUBLIC FILE_SET HEADERS BASE_DIRS cpp/include FILES ${public_headers})
set_target_properties(hyperslab PROPERTIES VERIFY_INTERFACE_HEADER_SETS ON)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/hyperslab")
install(TARGETS hyperslab EXPORT hyperslab-targets FILE_SET HEADERS)
install(EXPORT hyperslab-targets NAMESPACE hyperslab:: DESTINATION ${package_folder})
configure_package_config_file(cpp/cmake/hyperslab-config.cmake.in hyperslab-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(hyperslab-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/hyperslab-config.cmake"
              "${PROJECT_BINARY_DIR}/hyperslab-config-version.cmake" DESTINATION ${package_folder})
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})
