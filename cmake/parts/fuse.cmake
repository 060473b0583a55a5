# libclang is loaded at run time; only its headers are needed here, and any version's serve.
file(GLOB llvm_include_directories /usr/lib/llvm-*/include)
find_path(LIBCLANG_INCLUDE_DIRECTORY clang-c/Index.h HINTS ${llvm_include_directories} REQUIRED)
target_include_directories(lathe_internal SYSTEM PRIVATE ${LIBCLANG_INCLUDE_DIRECTORY})

lathe_second_names(kff logga)
lathe_ship(src/fuse/emit/support share/lathe/fuse)
foreach(name tiling.h layout.h rounding.cuh tiles.cuh resident.cuh)
    lathe_ship(src/fuse/deep/support/${name} share/lathe/passes/${name})
endforeach()
