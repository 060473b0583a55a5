# The public library, and its example.
file(GLOB library_sources CONFIGURE_DEPENDS src/api/*.c)
add_library(lathe_library SHARED ${library_sources})
set_target_properties(lathe_library PROPERTIES OUTPUT_NAME lathe SOVERSION 0)
target_include_directories(lathe_library PUBLIC include)
target_link_libraries(lathe_library PRIVATE lathe_internal)
target_link_options(lathe_library PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
install(TARGETS lathe_library DESTINATION lib)
lathe_ship(include/lathe.h include/lathe.h)

add_executable(block_sizes examples/library/block_sizes.c)
target_link_libraries(block_sizes PRIVATE lathe_library)
set_target_properties(block_sizes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
