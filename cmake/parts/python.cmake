# The Python package, which also serves Python references for the command line.
lathe_ship(python/lathe share/lathe/python/lathe)
lathe_ship(python/run_lathe.py share/lathe/python/run_lathe.py)
