lathe_ship(src/compile/cuda/nvrtc_headers share/lathe/nvrtc)

# What own_headers() in src/compile/request.h names.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lathe/include)
foreach(name kat cuda-kat.cuh lathe)
    file(CREATE_LINK ../../../include/${name} ${PROJECT_BINARY_DIR}/share/lathe/include/${name} SYMBOLIC)
endforeach()
install(DIRECTORY include/ DESTINATION share/lathe/include) # copies, since a wheel holds no link to a folder
