"""The planted bugs on a GPU, with compute-sanitizer for those that need it."""

from bug_gallery import gallery_tests
from support import main

Gallery = gallery_tests(lambda path, flags: True, on_gpu=True)

if __name__ == "__main__":
    main(needs_gpu=True)
