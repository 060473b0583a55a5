lathe_ship(src/compile/cuda/nvrtc_headers share/lathe/nvrtc)

# What own_headers() in src/compile/request.h names.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lathe/include)
foreach(name kat cuda-kat.cuh lathe)
    file(CREATE_LINK ../../../include/${name} ${PROJECT_BINARY_DIR}/share/lathe/include/${name} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/share/lathe/include/${name} DESTINATION share/lathe/include)
endforeach()
