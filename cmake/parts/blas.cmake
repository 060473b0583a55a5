# What `lathe apply --blas` preloads in front of cuBLAS. Its kernels ship as source, and are built on first use.
file(GLOB blas_sources CONFIGURE_DEPENDS blas/*.c)
add_library(lathe_blas SHARED ${blas_sources})
target_link_libraries(lathe_blas PRIVATE lathe_internal)
target_link_options(lathe_blas PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
add_dependencies(lathe lathe_blas)
install(TARGETS lathe_blas DESTINATION lib)
foreach(file product.h kernels/multiply.cu kernels/device_memory.cuh)
    lathe_ship(blas/${file} share/lathe/blas/${file})
endforeach()

option(LATHE_BLAS_KERNELS "Build the kernels of liblathe_blas now, for machines that have no nvcc" OFF)
set(blas_kernels ${PROJECT_BINARY_DIR}/lib/liblathe_blas_kernels.so)
if(LATHE_BLAS_KERNELS)
    find_program(LATHE_NVCC nvcc PATHS /usr/local/cuda/bin REQUIRED)
    file(GLOB_RECURSE blas_kernel_sources blas/kernels/* blas/product.h include/lathe/* include/kat/hopper/*)
    add_custom_command(OUTPUT ${blas_kernels} DEPENDS ${blas_kernel_sources} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        COMMAND ${LATHE_NVCC} -std=c++17 -O2 -gencode=arch=compute_90a,code=sm_90a -Iinclude -shared
                -Xcompiler=-fPIC,-fvisibility=hidden -Xlinker=--exclude-libs=ALL blas/kernels/multiply.cu
                -o ${blas_kernels} VERBATIM)
    add_custom_target(blas_kernels ALL DEPENDS ${blas_kernels})
    install(FILES ${blas_kernels} DESTINATION lib)
else()
    file(REMOVE ${blas_kernels}) # it would go stale, and still be used
endif()
