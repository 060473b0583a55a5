// Products and stencils for bench_mutants.py; elementwise.cu explains the comments.

// run: -a m=37,n=41,k=1030,a=random:[m,k]:0:1,b=random:[k,n]:0:1,c=out:[m,n] -b 16,16 -o n,m
__global__ void gemm(int m, int n, int k, const float *a, const float *b, float *c) {
    __shared__ float tile_a[16][16], tile_b[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float total = 0.0f;
    for (int first = 0; first < k; first += 16) {
        tile_a[y][x] = row < m && first + x < k ? a[row * k + first + x] : 0.0f;
        tile_b[y][x] = column < n && first + y < k ? b[(first + y) * n + column] : 0.0f;
        __syncthreads();
        for (int i = 0; i < 16; i++)
            total += tile_a[y][i] * tile_b[i][x];
        __syncthreads();
    }
    if (row < m && column < n)
        c[row * n + column] = total;
}

// variant:
__global__ void gemm_with_kahan_sums(int m, int n, int k, const float *a, const float *b, float *c) {
    int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    if (row >= m || column >= n)
        return;
    float total = 0, lost = 0;
    for (int i = k - 1; i >= 0; i--) {
        float term = a[row * k + i] * b[i * n + column] - lost, next = total + term;
        lost = (next - total) - term;
        total = next;
    }
    c[row * n + column] = total;
}

// run: -a m=100,k=2000,alpha=1e-4,a=normal:[m,k],x=normal:k,y=normal:m -b 32 -o m
__global__ void gemv(int m, int k, float alpha, const float *a, const float *x, float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m)
        return;
    float total = 0.0f;
    for (int i = 0; i < k; i++)
        total += a[row * k + i] * x[i];
    y[row] += alpha * total;
}

// variant: -o m*k
__global__ void gemv_by_atomics(int m, int k, float alpha, const float *a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < m * k)
        atomicAdd(&y[i / k], alpha * a[i] * x[i % k]);
}

// run: -a rows=45,columns=70,rate=0.01,t=random:[rows,columns]:290:310,next=out:[rows,columns] -b 16,4 -o columns,rows
__global__ void heat(int rows, int columns, float rate, const float *t, float *next) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= columns || y >= rows)
        return;
    int at = y * columns + x;
    float west = x > 0 ? t[at - 1] : t[at], east = x < columns - 1 ? t[at + 1] : t[at];
    float north = y > 0 ? t[at - columns] : t[at], south = y < rows - 1 ? t[at + columns] : t[at];
    next[at] = t[at] + rate * (west + east + north + south - 4.0f * t[at]);
}

// run: -a rows=30,columns=46,x=random:[rows,columns],y=out:[rows/2,columns/2] -b 8,8 -o columns/2,rows/2
__global__ void max_pool(int rows, int columns, const float *x, float *y) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= rows / 2 || column >= columns / 2)
        return;
    float best = -INFINITY;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            best = fmaxf(best, x[(2 * row + i) * columns + 2 * column + j]);
    y[row * (columns / 2) + column] = best;
}

// run: -a n=300,position=random:[n,3],mass=random:n:0.5:2,pull=out:[n,3] -b 64 -o n
__global__ void gravity(int n, const float *position, const float *mass, float *pull) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float x = 0.0f, y = 0.0f, z = 0.0f;
    for (int j = 0; j < n; j++) {
        float dx = position[3 * j] - position[3 * i];
        float dy = position[3 * j + 1] - position[3 * i + 1];
        float dz = position[3 * j + 2] - position[3 * i + 2];
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f), weight = mass[j] * inverse * inverse * inverse;
        x += weight * dx;
        y += weight * dy;
        z += weight * dz;
    }
    pull[3 * i] = x;
    pull[3 * i + 1] = y;
    pull[3 * i + 2] = z;
}

// run: -a n=9000,bins=200,index=random:n:0:bins,x=random:n,sums=zeros:bins -b 128 -o n
__global__ void scatter_add(int n, int bins, const int *index, const float *x, float *sums) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        atomicAdd(&sums[index[i]], x[i]);
}
