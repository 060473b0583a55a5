lathe_ship(runtime/include share/lathe/cuda/include)
