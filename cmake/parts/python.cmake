# The Python package, which also serves Python references for the command line.
lathe_ship(python/lathe share/lathe/python/lathe)
lathe_ship(python/run_lathe.py share/lathe/python/run_lathe.py)

file(GLOB binding_sources CONFIGURE_DEPENDS src/api/python/*.c)
add_library(lathe_python MODULE ${binding_sources})
set_target_properties(lathe_python PROPERTIES OUTPUT_NAME lathe-python)
target_link_libraries(lathe_python PRIVATE lathe_internal)
target_link_options(lathe_python PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
install(TARGETS lathe_python DESTINATION lib)
