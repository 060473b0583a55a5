"""The planted bugs that need no sanitizer."""

from bug_gallery import gallery_tests
from support import main, has_cuda_gpu

Gallery = gallery_tests(lambda path, flags: "--sanitize" not in flags, on_gpu=has_cuda_gpu())

if __name__ == "__main__":
    main()
