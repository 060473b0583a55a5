include("${CMAKE_CURRENT_LIST_DIR}/../cocl/cocl.cmake")
