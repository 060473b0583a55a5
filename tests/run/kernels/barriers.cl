// Each kernel is right as it stands, and wrong with FAULT set to one of its numbers.
#ifndef FAULT
#define FAULT 0
#endif

// Sums of 64 values, over two tiles each.
kernel void tile_sums(global const float *x, global float *sums, local float *tile) {
    size_t lane = get_local_id(0);
    float sum = 0;

    for (int part = 0; part < 2; part++) {
        if (FAULT != 4 || lane < 31)
            tile[lane] = x[64 * get_group_id(0) + 32 * part + lane];
        if (FAULT != 1)
            barrier(CLK_LOCAL_MEM_FENCE);

        for (int i = 0; i < 32; i++)
            sum += tile[i];
        if (FAULT == 3 && lane > 0 && part == 1)
            return;
        if (FAULT != 2)
            barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (lane == 0)
        sums[get_group_id(0)] = sum;
}

kernel void histogram(global const int *x, global int *bins) {
    if (FAULT == 5)
        bins[x[get_global_id(0)]]++;
    else
        atomic_inc(&bins[x[get_global_id(0)]]);
}

// Races by the letter, and reads of unwritten values that are dropped.
kernel void idioms(global const float *x, global float *y, global int *any_negative, global int *largest) {
    local float first, tile[80];
    size_t lane = get_local_id(0), i = get_global_id(0);
    first = x[i - lane];
    tile[lane] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    float4 next = vload4(0, tile + lane + 1);
    y[i] = first + (lane < 60 ? next.x : 0.0f) + (lane < 60 ? 1.0f : 0.0f) * next.w;
    if (x[i] < 0 && !*any_negative)
        *any_negative = 1;
    atomic_max(largest, (int)(100 * x[i]));
}

kernel void copied(global const float *x, global float *y) {
    local float tile[64];
    event_t copy = async_work_group_copy(tile, x + 64 * get_group_id(0), 64, 0);
    wait_group_events(1, &copy);
    y[get_global_id(0)] = tile[63 - get_local_id(0)];
}

kernel void number(global int *places) {
    places[get_global_id(0)] = FAULT == 6 ? get_global_id(0) / 2 : get_global_id(0);
}

kernel void scatter(global const int *places, global const float *x, global float *y) {
    y[places[get_global_id(0)]] = x[get_global_id(0)];
}
