# What `lathe capture` loads into an application.
file(GLOB_RECURSE hook_sources CONFIGURE_DEPENDS src/capture/hooks/*.c)
add_library(lathe_capture SHARED ${hook_sources})
target_compile_definitions(lathe_capture PRIVATE CL_USE_DEPRECATED_OPENCL_1_1_APIS)
target_link_libraries(lathe_capture PRIVATE lathe_internal)
target_link_options(lathe_capture PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
add_dependencies(lathe lathe_capture)
install(TARGETS lathe_capture DESTINATION lib)
