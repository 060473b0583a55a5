lathe_ship(suites share/lathe/suites)
lathe_second_names(gemm reduce)
