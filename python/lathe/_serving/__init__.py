"""Python's side of the requests that the C library makes of it; src/plan/python/ has the other side."""
