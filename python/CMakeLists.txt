find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE batchmill_internal)
batchmill_unite_folders(_core)
# A RUNPATH would hide a conda Python's libraries from the module but not from libcurl, and so mix
# two versions of OpenSSL when the stub's generator imports it.
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)

# The build folder holds the whole package, so PYTHONPATH=<build>/python imports it uninstalled.
set(package_dir ${CMAKE_CURRENT_BINARY_DIR}/batchmill)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package_dir})
file(MAKE_DIRECTORY ${package_dir})
file(GLOB old_links ${package_dir}/*.py)
foreach(link IN LISTS old_links)
  file(REMOVE ${link})
endforeach()
file(GLOB package_files CONFIGURE_DEPENDS batchmill/*)
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package_dir}/${name} SYMBOLIC)
endforeach()

nanobind_add_stub(core_stub MODULE _core OUTPUT ${package_dir}/_core.pyi
  PYTHON_PATH ${package_dir} DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION batchmill COMPONENT python)
  install(FILES ${package_dir}/_core.pyi DESTINATION batchmill COMPONENT python)
  install(TARGETS batchmill_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
