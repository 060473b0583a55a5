kernel void scale(int n, global const float *x, global float *y) {
    if (get_global_id(0) < n)
        y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
}
