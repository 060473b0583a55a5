# What `lathe capture` and `lathe apply` load into an application.
file(GLOB_RECURSE hook_sources CONFIGURE_DEPENDS src/hooks/*.c)
add_library(lathe_capture SHARED ${hook_sources})
target_compile_definitions(lathe_capture PRIVATE CL_USE_DEPRECATED_OPENCL_1_1_APIS)
target_link_libraries(lathe_capture PRIVATE lathe_internal)

# It defines dlsym and the driver's functions, so it is apart, and loaded only where they are needed.
add_library(lathe_interpose SHARED src/interpose/interpose.c src/interpose/other_calls.c src/hooks/handle_table.c)
target_include_directories(lathe_interpose PRIVATE src)
target_link_libraries(lathe_interpose PRIVATE lathe_capture ${CMAKE_DL_LIBS})

foreach(library lathe_capture lathe_interpose)
    target_link_options(${library} PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
    add_dependencies(lathe ${library})
    install(TARGETS ${library} DESTINATION lib)
endforeach()

lathe_ship(src/capture/trim/page_sums.cu share/lathe/kernels/page_sums.cu)
