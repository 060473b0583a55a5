/* An MPI host for strip.cu. The ranks form a ring, and have strips of different heights. The argument is the number of
 * steps. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 32, MOST_ROWS = 32 };

void strip_open(int count);
void strip_write(int row, int count, const double *values);
void strip_read(int row, int count, double *values);
void strip_find_flux(void);
void strip_update(double dt);

static void pass_row(int from_row, int to_rank, int to_row, int from_rank) {
    double row[WIDTH];
    strip_read(from_row, 1, row);
    MPI_Sendrecv_replace(row, WIDTH, MPI_DOUBLE, to_rank, 0, from_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    strip_write(to_row, 1, row);
}

int main(int argc, char **argv) {
    int rank, rank_count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);

    double field[MOST_ROWS * WIDTH];
    int rows = 10 + 3 * rank, next = (rank + 1) % rank_count, previous = (rank + rank_count - 1) % rank_count;
    for (int p = 0; p < rows * WIDTH; p++)
        field[p] = (p + rank) * 37 % 101;
    strip_open(rows);
    strip_write(0, rows, field);

    for (long step = 0; step < strtol(argv[1], NULL, 10); step++) {
        pass_row(rows - 2, next, 0, previous);
        pass_row(1, previous, rows - 1, next);
        strip_find_flux();
        strip_update(0.25);
    }

    double own = 0, sum;
    strip_read(0, rows, field);
    for (int p = 0; p < rows * WIDTH; p++)
        own += field[p] * (p % 13 + 1);
    MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank)
        printf("%a\n", sum);
    return MPI_Finalize();
}
