# kat, the header-only device library: the target kat::kat, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

lathe_ship(include/kat include/kat)
lathe_ship(include/cuda-kat.cuh include/cuda-kat.cuh)
lathe_ship(cmake/kat/kat-config.cmake share/cmake/kat/kat-config.cmake)

add_library(kat INTERFACE)
add_library(kat::kat ALIAS kat)
target_include_directories(kat INTERFACE ${PROJECT_SOURCE_DIR}/include)

write_basic_package_version_file(${PROJECT_BINARY_DIR}/share/cmake/kat/kat-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
configure_file(cmake/kat/kat.pc.in share/pkgconfig/kat.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/share/cmake/kat/kat-config-version.cmake DESTINATION share/cmake/kat)
install(FILES ${PROJECT_BINARY_DIR}/share/pkgconfig/kat.pc DESTINATION share/pkgconfig)
