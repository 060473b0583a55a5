# What programs that `lathe cc` builds need. share/lathe/cuda is laid out like a CUDA toolkit.
lathe_second_names(cocl)
lathe_ship(runtime/include share/lathe/cuda/include)
lathe_ship(runtime/cmake/cocl.cmake share/cocl/cocl.cmake)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/src/*.c)
add_library(lathe_runtime SHARED ${runtime_sources})
target_include_directories(lathe_runtime PRIVATE runtime/include runtime/src)
target_link_libraries(lathe_runtime PRIVATE lathe_internal)
# It stays loaded because threads' destructors point into it, and its calls stay its own beside NVIDIA's libraries.
target_link_options(lathe_runtime PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
# Without a SONAME, a program records the path by which it was linked, which the toolkit's libraries make use of.
set_target_properties(lathe_runtime PROPERTIES NO_SONAME ON INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../../../../lib")
add_dependencies(lathe lathe_runtime)
install(TARGETS lathe_runtime DESTINATION lib)

# The OpenCL kernels of the libraries are built in.
file(GLOB library_kernels CONFIGURE_DEPENDS runtime/src/libraries/*.cl)
foreach(path ${library_kernels})
    get_filename_component(name ${path} NAME_WE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE ".." "0x\\0," bytes ${hex})
    file(CONFIGURE OUTPUT ${name}_source.c CONTENT "const char ${name}_source[] = {${bytes} 0};\n")
    target_sources(lathe_runtime PRIVATE ${PROJECT_BINARY_DIR}/${name}_source.c)
endforeach()

set(toolkit ${PROJECT_BINARY_DIR}/share/lathe/cuda)
set(runtime_from_toolkit ../../../../lib/liblathe_runtime.so)
file(COPY runtime/nvcc DESTINATION ${toolkit}/bin)
file(REMOVE_RECURSE ${toolkit}/lib64)
file(MAKE_DIRECTORY ${toolkit}/lib64 ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${runtime_from_toolkit} ${toolkit}/lib64/liblathe_runtime.so SYMBOLIC)
file(REMOVE ${PROJECT_BINARY_DIR}/lib/libcocl.so)
file(WRITE ${PROJECT_BINARY_DIR}/lib/libcocl.so "INPUT(liblathe_runtime.so)\n")

# Each library is a linker script that names the runtime by its path, so a program finds it with no run path.
# The last five have no functions here. They keep CMake from taking those of a toolkit that is installed too.
foreach(name cudart.so cudart_static.a cudadevrt.a culibos.a cuda.so cublas.so cublas_static.a cublasLt.so
             cublasLt_static.a curand.so curand_static.a cufft.so cufft_static.a nvrtc.so nvidia-ml.so
             nvToolsExt.so cufftw.so cusolver.so cusolver_static.a cusparse.so cusparse_static.a)
    file(WRITE ${toolkit}/lib64/lib${name} "INPUT(${runtime_from_toolkit})\n")
endforeach()

# `lathe cc` finds these ahead of NVIDIA's own headers, whose libraries could not work with Lathe's runtime.
file(REMOVE_RECURSE ${toolkit}/unsupported)
foreach(name cublas.h cublasXt.h cudnn.h cufftw.h cufftXt.h cupti.h cusolverDn.h cusolverSp.h cusparse.h cusparse_v2.h
             cutensor.h nccl.h npp.h nvJitLink.h nvjpeg.h nvblas.h nvvm.h nvfunctional nvtx3/nvtx3.hpp cusolverMg.h
             cusolverRf.h cusolver_common.h cuda_awbarrier.h cuda_awbarrier_primitives.h cuda_fp4.h cuda_fp6.h
             cuda_egl_interop.h cudaEGL.h cudaGL.h curand_mtgp32_host.h curand_mtgp32_kernel.h curand_mrg32k3a.h)
    file(WRITE ${toolkit}/unsupported/${name} "#error \"Lathe does not have <${name}> for OpenCL devices\"\n")
endforeach()

# CMake takes a folder for a toolkit only if it has this one.
file(WRITE ${toolkit}/nvvm/libdevice/README "Lathe's device library is in its headers.\n")

install(DIRECTORY ${toolkit}/bin ${toolkit}/lib64 ${toolkit}/nvvm ${toolkit}/unsupported DESTINATION share/lathe/cuda
        USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_BINARY_DIR}/lib/libcocl.so DESTINATION lib)
