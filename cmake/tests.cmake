# Tests are found by name in tests/AREA/: test_*.c and test_*.py are the quick tier, slow_*.py the slow one, and
# gpu_*.py need a GPU. A test that cannot run here exits with 77 and shows as skipped.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(LATHE_TEST_PYTHON python3 HINTS /usr/bin REQUIRED) # the distribution's, which has its NumPy

# All but gpu_* see PoCL alone. Some run kernels that fault or never end, which a GPU that others use must be spared.
find_file(LATHE_TEST_POCL pocl.icd PATHS /etc/OpenCL/vendors)
if(LATHE_TEST_POCL)
    configure_file(${LATHE_TEST_POCL} test-drivers/pocl.icd COPYONLY)
endif()

if(LATHE_SANITIZE)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE sanitizer_library
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests
     tests/*/test_*.c tests/*/test_*.py tests/*/slow_*.py tests/*/gpu_*.py)
foreach(file ${test_files})
    string(REGEX REPLACE "\\.(c|py)$" "" name ${file})
    if(file MATCHES "\\.c$")
        # Directly below the build folder, as bin/ is, so that a test finds lib/ and share/.
        string(REPLACE "/" "_" target ${name})
        add_executable(${target} tests/${file})
        target_include_directories(${target} PRIVATE tests)
        target_link_libraries(${target} PRIVATE lathe_internal PkgConfig::CMOCKA)
        set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
        add_test(NAME ${name} COMMAND ${target} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    elseif(file MATCHES "^python/")
        add_test(NAME ${name} COMMAND ${LATHE_TEST_PYTHON} -m pytest -p no:cacheprovider tests/${file}
                 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    else()
        add_test(NAME ${name} COMMAND ${LATHE_TEST_PYTHON} tests/${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endif()
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
        "LATHE_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
    if(LATHE_SANITIZE)
        set_tests_properties(${name} PROPERTIES TIMEOUT 3600)
        # Drivers keep memory until the process ends, and users' programs load Lathe's libraries after their own.
        # The LLVM in PoCL replaces the signal stack of a thread, which ASan would then try to unmap.
        set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
                     ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:handle_segv=0:use_sigaltstack=0:allocator_may_return_null=1:protect_shadow_gap=0)
        # Python opens the library late, and the sanitizer's allocator must be there from the start.
        if(file MATCHES "^python/")
            set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LD_PRELOAD=${sanitizer_library})
        endif()
    endif()
    if(NOT file MATCHES "/gpu_")
        set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
                     CUDA_VISIBLE_DEVICES= OCL_ICD_VENDORS=${PROJECT_BINARY_DIR}/test-drivers/)
    endif()
    if(file MATCHES "/slow_")
        set_tests_properties(${name} PROPERTIES LABELS slow TIMEOUT 3600)
    endif()
endforeach()
