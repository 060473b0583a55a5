# The tests' stand-in for NVIDIA's libraries; see tests/fake_cuda/fake.h. It is never installed.
if(BUILD_TESTING)
    file(GLOB fake_cuda_sources CONFIGURE_DEPENDS tests/fake_cuda/*.c)
    add_library(fake_cuda SHARED ${fake_cuda_sources})
    target_link_libraries(fake_cuda PRIVATE lathe_internal)
    target_link_options(fake_cuda PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions
                        LINKER:-soname,libcuda.so.1)
    # Directly below the build folder, as lib/ is, so that it finds Lathe's CUDA headers. That folder is its toolkit.
    set_target_properties(fake_cuda PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)

    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda/lib64)
    foreach(name libcuda.so libcuda.so.1 libcupti.so libnvrtc.so libnvidia-ml.so.1)
        file(CREATE_LINK ../libfake_cuda.so ${PROJECT_BINARY_DIR}/fake_cuda/lib64/${name} SYMBOLIC)
    endforeach()
endif()
