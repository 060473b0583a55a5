# find_package(kat) gives the header-only target kat::kat.
if(NOT TARGET kat::kat)
    get_filename_component(kat_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
    add_library(kat::kat INTERFACE IMPORTED)
    set_target_properties(kat::kat PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${kat_INCLUDE_DIR}")
endif()
