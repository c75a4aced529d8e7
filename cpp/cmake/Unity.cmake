# Compiled alone, a source file spends most of its time on the standard library and pybind11. In
# exchange, the names in a folder's anonymous namespaces must differ.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HYPERSLAB_UNITY} UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name})
  endforeach()
endfunction()
