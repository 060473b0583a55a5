# Builds CUDA sources with `lathe cc`. Load it with find_package(Lathe), or include it as Coriander's projects do.
#
#   cocl_add_executable(NAME [EXCLUDE_FROM_ALL] SOURCE...)
#   cocl_add_library(NAME [STATIC | SHARED | MODULE] [EXCLUDE_FROM_ALL] SOURCE...)
#
# A .cu file gets its target's include directories, definitions, options, COMPILE_FLAGS and CXX_STANDARD, and
# COCL_FLAGS. The target is linked with the runtime library, which is also the target `cocl`.
if(CMAKE_VERSION VERSION_LESS 3.20)
    message(FATAL_ERROR "Lathe's CMake package needs CMake 3.20 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

get_filename_component(LATHE_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(COCL_PATH "${LATHE_PREFIX}/bin/cocl" CACHE INTERNAL "")
set(COCL_BIN "${LATHE_PREFIX}/bin")
set(COCL_LIB "${LATHE_PREFIX}/lib")
set(COCL_INCLUDE "${LATHE_PREFIX}/share/lathe/cuda/include" CACHE INTERNAL "")
set(COCL_LIBRARIES cocl)
set(Coriander_LIBRARIES cocl)

if(NOT TARGET cocl)
    add_library(cocl SHARED IMPORTED GLOBAL)
    set_target_properties(cocl PROPERTIES IMPORTED_LOCATION "${COCL_LIB}/liblathe_runtime.so" IMPORTED_NO_SONAME ON
                          INTERFACE_INCLUDE_DIRECTORIES "${COCL_INCLUDE}")
    add_library(Lathe::runtime ALIAS cocl)
    # Coriander's projects link these three by name too.
    foreach(name clblast clew easycl)
        if(NOT TARGET ${name})
            add_library(${name} INTERFACE IMPORTED GLOBAL)
        endif()
    endforeach()
    file(GLOB lathe_plugins "${COCL_LIB}/coriander_plugins/*-targets.cmake")
    foreach(plugin IN LISTS lathe_plugins)
        include("${plugin}")
    endforeach()
endif()

# COMPILE_FLAGS is one string, which the caller may set later, so the rules are made at the end of the directory.
function(_cocl_compile target)
    get_target_property(sources ${target} COCL_SOURCES)
    get_target_property(flags ${target} COMPILE_FLAGS)
    if(NOT flags)
        set(flags "")
    endif()
    string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
    separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS_${build_type}} ${flags}")
    get_target_property(standard ${target} CXX_STANDARD)
    if(standard)
        list(APPEND flags -std=c++${standard})
    endif()
    set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
    set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
    foreach(source IN LISTS sources)
        get_filename_component(name "${source}" NAME)
        string(MD5 place "${source}")
        string(SUBSTRING ${place} 0 8 place)
        set(object "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/${name}.${place}.o")
        add_custom_command(
            OUTPUT "${object}"
            COMMAND "${COCL_PATH}" -c "${source}" -o "${object}" -MD -MF "${object}.d" ${flags} ${COCL_FLAGS}
                    "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
                    "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
                    "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>"
            DEPENDS "${source}"
            DEPFILE "${object}.d"
            COMMENT "Building CUDA object ${name} of ${target}"
            COMMAND_EXPAND_LISTS VERBATIM)
        target_sources(${target} PRIVATE "${object}")
    endforeach()
endfunction()

function(_cocl_add kind target)
    set(others ${ARGN})
    set(cuda_sources "")
    list(FILTER others EXCLUDE REGEX "\\.cu$")
    foreach(word IN LISTS ARGN)
        if(word MATCHES "\\.cu$")
            get_filename_component(word "${word}" ABSOLUTE)
            list(APPEND cuda_sources "${word}")
        endif()
    endforeach()
    cmake_language(CALL add_${kind} ${target} ${others})
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX COCL_SOURCES "${cuda_sources}")
    # Through the properties, which leaves the caller free to use either form of target_link_libraries.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES cocl)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES cocl)
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _cocl_compile [[${target}]])")
endfunction()

function(cocl_add_executable target)
    _cocl_add(executable ${target} ${ARGN})
endfunction()

function(cocl_add_library target)
    _cocl_add(library ${target} ${ARGN})
endfunction()

cmake_policy(POP)
