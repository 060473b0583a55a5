cmake_minimum_required(VERSION 3.20)
project(lathe VERSION 0.1.0 LANGUAGES C DESCRIPTION "A workbench for people who write GPU kernels")

option(LATHE_WERROR "Treat compiler warnings as errors" OFF)
option(LATHE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE CL_TARGET_OPENCL_VERSION=120 LATHE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
                    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> $<$<C_COMPILER_ID:GNU>:-Wno-stringop-truncation>
                    $<$<BOOL:${LATHE_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(LATHE_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=undefined -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

# The build folder is laid out like an installation, so both find their files in the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_link_options(LINKER:--disable-new-dtags) # a bundle's libraries then find each other too

# Makes a file or folder of the source tree part of the installation, at `destination`.
function(lathe_ship source destination)
    get_filename_component(parent ${destination} DIRECTORY)
    get_filename_component(name ${destination} NAME)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${parent})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/${destination} SYMBOLIC)
    if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${source})
        install(DIRECTORY ${PROJECT_SOURCE_DIR}/${source}/ DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
    else()
        install(FILES ${PROJECT_SOURCE_DIR}/${source} DESTINATION ${parent} RENAME ${name})
    endif()
endfunction()

# Installs `lathe` under more names.
function(lathe_second_names)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    foreach(name ${ARGN})
        file(CREATE_LINK lathe ${PROJECT_BINARY_DIR}/bin/${name} SYMBOLIC)
        if(NOT SKBUILD) # a wheel cannot hold links
            install(FILES ${PROJECT_BINARY_DIR}/bin/${name} DESTINATION bin)
        endif()
    endforeach()
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET yaml-0.1 jansson>=2.13 libdw libelf libxxhash libzstd libffi)

# Everything but the command line. It is an archive, so each program and library takes only what it calls.
file(GLOB_RECURSE internal_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER internal_sources EXCLUDE REGEX "^src/(cli|api|hooks|interpose)/")
add_library(lathe_internal STATIC ${internal_sources})
target_include_directories(lathe_internal PUBLIC src)
target_link_libraries(lathe_internal PUBLIC PkgConfig::DEPENDENCIES Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(lathe ${cli_sources})
target_link_libraries(lathe PRIVATE lathe_internal)
install(TARGETS lathe DESTINATION bin)

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
    include(${part})
endforeach()

include(cmake/packaging.cmake)

if(BUILD_TESTING)
    include(cmake/tests.cmake)
endif()
