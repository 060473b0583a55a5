"""The planted bugs that --sanitize finds, each at its line."""

from bug_gallery import gallery_tests
from support import main, has_cuda_gpu

Gallery = gallery_tests(lambda path, flags: "--sanitize" in flags, on_gpu=has_cuda_gpu())

if __name__ == "__main__":
    main()
