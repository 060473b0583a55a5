# find_package(Lathe): the library Lathe::lathe, the headers kat::kat, and cocl_add_executable and cocl_add_library.
get_filename_component(Lathe_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
include("${Lathe_PREFIX}/share/cocl/cocl.cmake")
include("${Lathe_PREFIX}/share/cmake/kat/kat-config.cmake")
if(NOT TARGET Lathe::lathe)
    add_library(Lathe::lathe SHARED IMPORTED)
    set_target_properties(Lathe::lathe PROPERTIES IMPORTED_LOCATION "${Lathe_PREFIX}/lib/liblathe.so"
                                                  INTERFACE_INCLUDE_DIRECTORIES "${Lathe_PREFIX}/include")
endif()
