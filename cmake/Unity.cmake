# Most of a file's compile time goes to headers and templates that its neighbours use too. So a
# folder is compiled as one file, and the names in its anonymous namespaces must all differ.
function(batchmill_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BATCHMILL_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()
