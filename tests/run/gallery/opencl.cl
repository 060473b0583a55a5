// The same checks on OpenCL kernels. bounds.cu explains the comments.

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-write y y[1000]
__kernel void one_past_the_end(int bug, int n, __global const float *x, __global float *y) {
    int i = get_global_id(0);
    if (i < n + bug)
        y[i] = x[i];
}

// run: -a rows=40 -a columns=100 -a y=out:[rows,columns] -b 16,4 -o columns,rows twin
// finds: 1 mismatch y only rows 8 to 11; only the last 4 columns
__kernel void one_tile_wrong(int bug, int rows, int columns, __global float *y) {
    int column = get_global_id(0), row = get_global_id(1);
    if (row < rows && column < columns)
        y[row * columns + column] = 1 + row + (bug && get_group_id(0) == 6 && get_group_id(1) == 2);
}

// run: -a x=random:64 -a y=out:64 -a tile=local:64 -b 64 -g 1 --sanitize cpu-only
// finds: 1 race - race
__kernel void missing_barrier(int bug, __global const float *x, __global float *y, __local float *tile) {
    int i = get_local_id(0);
    tile[i] = x[i];
    if (!bug)
        barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = tile[63 - i]; // here
}

// run: -a y=zeros:1 -b 64 -g 2 --sanitize cpu-only
// finds: 1 race - global memory
__kernel void race_between_groups(int bug, __global int *y) {
    if (bug)
        *y += get_global_id(0); // here
    else
        atomic_add(y, get_global_id(0));
}
