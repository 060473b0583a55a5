// Transposes a square matrix through a tile in local memory. A work-item moves TILE / ROWS elements.
kernel void transpose(int n, global const float *in, global float *out) {
    local float tile[TILE][TILE + PADDING];
    const int x = get_local_id(0), first_row = get_group_id(1) * TILE, first_column = get_group_id(0) * TILE;
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        tile[y][x] = in[(first_row + y) * n + first_column + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        out[(first_column + y) * n + first_row + x] = tile[x][y];
}
