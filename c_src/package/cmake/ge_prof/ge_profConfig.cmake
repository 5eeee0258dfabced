# Defines the target ge_prof::ge_prof.
if(NOT TARGET ge_prof::ge_prof)
  get_filename_component(_ge_prof_lib "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
  get_filename_component(_ge_prof_include "${_ge_prof_lib}/@INCLUDE@" ABSOLUTE)
  add_library(ge_prof::ge_prof SHARED IMPORTED)
  set_target_properties(ge_prof::ge_prof PROPERTIES
    IMPORTED_LOCATION "${_ge_prof_lib}/libge_prof.so"
    IMPORTED_SONAME libge_prof.so
    INTERFACE_INCLUDE_DIRECTORIES "${_ge_prof_include}")
  unset(_ge_prof_lib)
  unset(_ge_prof_include)
endif()
