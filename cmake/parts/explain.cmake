# `lathe explain`.
lathe_ship(src/explain/source/builtins.cl share/lathe/kernels/explain/builtins.cl)
