# What an installation has beside the programs, and the .deb and tarball that `make package` makes of it.
include(CMakePackageConfigHelpers)

lathe_ship(packaging/LatheConfig.cmake share/lathe/LatheConfig.cmake)
write_basic_package_version_file(share/lathe/LatheConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/share/lathe/LatheConfigVersion.cmake DESTINATION share/lathe)
foreach(name lathe lathe-cc)
    configure_file(packaging/${name}.pc.in lib/pkgconfig/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
endforeach()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(TARGET lathe POST_BUILD COMMAND lathe manual ${PROJECT_BINARY_DIR}/share/man/man1/lathe.1)
install(FILES ${PROJECT_BINARY_DIR}/share/man/man1/lathe.1 DESTINATION share/man/man1)
foreach(name lathe kernel-runner gemm reduce cocl kff logga)
    lathe_ship(packaging/lathe.bash share/bash-completion/completions/${name})
endforeach()
lathe_ship(packaging/_lathe share/zsh/site-functions/_lathe)
lathe_ship(packaging/_lathe share/zsh/vendor-completions/_lathe) # where Debian's zsh looks under /usr
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/lathe)
install(DIRECTORY docs examples DESTINATION share/doc/lathe PATTERN __pycache__ EXCLUDE)

# The tarball and the wheel also carry the libraries that the programs link, but for those that every system has.
install(CODE "
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:lathe> RESOLVED_DEPENDENCIES_VAR libraries
         PRE_EXCLUDE_REGEXES ^ld-linux ^lib[cmz][.] ^libdl ^libpthread ^librt ^liblzma)
    foreach(library \${libraries})
        get_filename_component(name \${library} NAME)
        file(REAL_PATH \${library} file)
        file(INSTALL \${file} DESTINATION \${CMAKE_INSTALL_PREFIX}/lib RENAME \${name} TYPE FILE)
    endforeach()"
    COMPONENT bundle EXCLUDE_FROM_ALL)
install(FILES packaging/BUNDLED.md DESTINATION share/doc/lathe COMPONENT bundle EXCLUDE_FROM_ALL)

# A tarball cannot depend on packages, so it also carries the header libraries that CUDA programs take for granted.
foreach(header thrust/version.h cub/cub.cuh cuda/std/version nv/target)
    string(REGEX REPLACE "/.*" "" name ${header})
    if(EXISTS /usr/include/${header})
        install(DIRECTORY /usr/include/${name} DESTINATION share/lathe/cuda/bundled COMPONENT headers EXCLUDE_FROM_ALL
                PATTERN cmake EXCLUDE)
    endif()
endforeach()
foreach(package libthrust-dev libcub-dev libcu++-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/lathe RENAME ${package}.copyright OPTIONAL
            COMPONENT headers EXCLUDE_FROM_ALL)
endforeach()

set(tarball lathe-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
add_custom_target(tarball
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${tarball}
    COMMAND ${CMAKE_COMMAND} --install . --prefix ${PROJECT_BINARY_DIR}/${tarball} --strip
    COMMAND ${CMAKE_COMMAND} --install . --prefix ${PROJECT_BINARY_DIR}/${tarball} --component bundle
    COMMAND ${CMAKE_COMMAND} --install . --prefix ${PROJECT_BINARY_DIR}/${tarball} --component headers
    COMMAND ${CMAKE_COMMAND} -E tar czf ${tarball}.tar.gz ${tarball}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${tarball})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Lathe maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang, g++, libclblast1, libclfft2, libcu++-dev, libomp-dev, libthrust-dev, \
ocl-icd-libopencl1, pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, libcairo2, libclang-dev, oclgrind, python3-numpy")
include(CPack)
