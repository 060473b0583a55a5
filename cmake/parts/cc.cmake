# What programs that `lathe cc` builds need. share/lathe/cuda is laid out like a CUDA toolkit.
lathe_second_names(cocl)
lathe_ship(runtime/include share/lathe/cuda/include)
lathe_ship(runtime/cmake/cocl.cmake share/cocl/cocl.cmake)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/src/*.c)
add_library(lathe_runtime SHARED ${runtime_sources})
target_include_directories(lathe_runtime PRIVATE runtime/include)
target_link_libraries(lathe_runtime PRIVATE lathe_internal)
# It stays loaded because threads' destructors point into it, and its calls stay its own beside NVIDIA's libraries.
target_link_options(lathe_runtime PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
add_dependencies(lathe lathe_runtime)
install(TARGETS lathe_runtime DESTINATION lib)

set(toolkit ${PROJECT_BINARY_DIR}/share/lathe/cuda)
file(COPY runtime/nvcc DESTINATION ${toolkit}/bin)
file(MAKE_DIRECTORY ${toolkit}/lib64 ${PROJECT_BINARY_DIR}/lib)
foreach(name cudart cuda cublas)
    file(CREATE_LINK ../../../../lib/liblathe_runtime.so ${toolkit}/lib64/lib${name}.so SYMBOLIC)
endforeach()
file(CREATE_LINK liblathe_runtime.so ${PROJECT_BINARY_DIR}/lib/libcocl.so SYMBOLIC)
install(DIRECTORY ${toolkit}/bin ${toolkit}/lib64 DESTINATION share/lathe/cuda USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_BINARY_DIR}/lib/libcocl.so DESTINATION lib)
