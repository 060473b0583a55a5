// cuda-kat's name for the header that includes all of kat.
#include <kat/kat.cuh>
