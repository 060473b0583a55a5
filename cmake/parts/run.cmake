# `lathe run`, `kernel-runner` and `lathe compare`.
lathe_second_names(kernel-runner)
foreach(file elements.cu element_work.h peaks.cl peaks.cu peak_bandwidth.yaml peak_flops.yaml)
    lathe_ship(src/run/kernels/${file} share/lathe/kernels/${file})
endforeach()
lathe_ship(src/base/float_bits.h share/lathe/kernels/base/float_bits.h)
lathe_ship(src/run/call_function.py share/lathe/python/call_function.py)
lathe_ship(examples/kernel-runner share/lathe/cases)
