lathe_ship(runtime/nvrtc share/lathe/nvrtc)
