/* Math functions that the translator brings along. */
#include "check.cuh"

KERNEL(exponentials_of_doubles, 1, 8, 1, 1) {
    const double powers[8][2] = {{0, 1},
                                 {1, 2.7182818284590451},
                                 {-0.34, 0.71177032276260965},
                                 {709.78, 1.7928227943945155e308},
                                 {709.79, INFINITY},
                                 {-745.1, 4.9406564584124654e-324},
                                 {-INFINITY, 0},
                                 {INFINITY, INFINITY}};
    double found = exp(powers[t][0]), nearest = powers[t][1];
    CHECK(found == nearest || fabs(found / nearest - 1) <= 0x1p-52 || fabs(found - nearest) == 0x1p-1074);
    CHECK(isnan(exp(powers[7][0] - powers[t / 8 + 7][1])));
}
