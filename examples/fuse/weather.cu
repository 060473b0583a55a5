/* A small weather model in the usual style of such codes: one short kernel for each term, 33 of them a step, with
 * scratch arrays between. Its numbers are scaled for a test, and forecast nothing. Usage: weather [NX NY NZ STEPS] */
#include "harness.cuh"

#define DT 0.01f
#define GRAVITY 0.1f
#define CORIOLIS 0.02f

struct Grid {
    int nx, ny, nz;
};

#define AT(i, j, k) ((i) + g.nx * ((j) + g.ny * (k)))
#define C AT(i, j, k)
#define X(n) AT(i + (n), j, k)
#define Y(n) AT(i, j + (n), k)
#define Z(n) AT(i, j, k + (n))

/* A thread's point, if it is at least `rim` cells from the walls, and off the ground and the lid unless that is 0. */
#define POINT_WITHIN(rim)                                                                                              \
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;    \
    if (i < rim || i >= g.nx - rim || j < rim || j >= g.ny - rim || (rim && (k == 0 || k == g.nz - 1)))                \
    return
#define EVERY_POINT POINT_WITHIN(0)

__device__ float upwind(float twice_flow, float behind, float ahead) {
    return 0.5f * twice_flow * (twice_flow > 0 ? behind : ahead);
}

__device__ float advection(const float *q, float u, float v, float w, int i, int j, int k, Grid g) {
    return -0.5f * (u * (q[X(1)] - q[X(-1)]) + v * (q[Y(1)] - q[Y(-1)]) + w * (q[Z(1)] - q[Z(-1)]));
}

/* Diagnostics */
__global__ void velocity_x(float *u, const float *mx, const float *rho, Grid g) {
    EVERY_POINT;
    u[C] = mx[C] / rho[C];
}

__global__ void velocity_y(float *v, const float *my, const float *rho, Grid g) {
    EVERY_POINT;
    v[C] = my[C] / rho[C];
}

__global__ void velocity_z(float *w, const float *mz, const float *rho, Grid g) {
    EVERY_POINT;
    w[C] = mz[C] / rho[C];
}

__global__ void potential_temperature(float *theta, const float *heat, const float *rho, Grid g) {
    EVERY_POINT;
    theta[C] = heat[C] / rho[C];
}

__global__ void pressure(float *p, const float *heat, Grid g) {
    EVERY_POINT;
    p[C] = 0.7f * heat[C] * (1.0f + 0.2f * heat[C]);
}

__global__ void buoyancy(float *b, const float *theta, const float *vapour, const float *cloud, Grid g) {
    EVERY_POINT;
    b[C] = GRAVITY * (theta[C] * (1.0f + 0.61f * vapour[C] - cloud[C]) - 1.0f);
}

/* Dynamics */
__global__ void divergence(float *div, const float *mx, const float *my, const float *mz, Grid g) {
    POINT_WITHIN(1);
    div[C] = 0.5f * (mx[X(1)] - mx[X(-1)] + my[Y(1)] - my[Y(-1)] + mz[Z(1)] - mz[Z(-1)]);
}

__global__ void advect_momentum_x(float *du, const float *u, const float *v, const float *w, Grid g) {
    POINT_WITHIN(1);
    du[C] = advection(u, u[C], v[C], w[C], i, j, k, g);
}

__global__ void advect_momentum_y(float *dv, const float *u, const float *v, const float *w, Grid g) {
    POINT_WITHIN(1);
    dv[C] = advection(v, u[C], v[C], w[C], i, j, k, g);
}

__global__ void advect_momentum_z(float *dw, const float *u, const float *v, const float *w, Grid g) {
    POINT_WITHIN(1);
    dw[C] = advection(w, u[C], v[C], w[C], i, j, k, g);
}

__global__ void pressure_gradient(float *du, float *dv, float *dw, const float *p, Grid g) {
    POINT_WITHIN(1);
    du[C] -= 0.5f * (p[X(1)] - p[X(-1)]);
    dv[C] -= 0.5f * (p[Y(1)] - p[Y(-1)]);
    dw[C] -= 0.5f * (p[Z(1)] - p[Z(-1)]);
}

__global__ void coriolis(float *du, float *dv, const float *u, const float *v, Grid g) {
    POINT_WITHIN(1);
    du[C] += CORIOLIS * v[C];
    dv[C] -= CORIOLIS * u[C];
}

__global__ void lift(float *dw, const float *b, Grid g) {
    POINT_WITHIN(1);
    dw[C] += b[C];
}

__global__ void heat_flux_x(float *fx, const float *mx, const float *theta, Grid g) {
    EVERY_POINT;
    if (i < g.nx - 1)
        fx[C] = upwind(mx[C] + mx[X(1)], theta[C], theta[X(1)]);
}

__global__ void heat_flux_y(float *fy, const float *my, const float *theta, Grid g) {
    EVERY_POINT;
    if (j < g.ny - 1)
        fy[C] = upwind(my[C] + my[Y(1)], theta[C], theta[Y(1)]);
}

__global__ void heat_flux_z(float *fz, const float *mz, const float *theta, Grid g) {
    EVERY_POINT;
    if (k < g.nz - 1)
        fz[C] = upwind(mz[C] + mz[Z(1)], theta[C], theta[Z(1)]);
}

__global__ void heat_tendency(float *dheat, const float *fx, const float *fy, const float *fz, Grid g) {
    POINT_WITHIN(1);
    dheat[C] = fx[X(-1)] - fx[C] + fy[Y(-1)] - fy[C] + fz[Z(-1)] - fz[C];
}

__global__ void advect_vapour(float *dvapour, const float *vapour, const float *u, const float *v, const float *w,
                              Grid g) {
    POINT_WITHIN(1);
    dvapour[C] = advection(vapour, u[C], v[C], w[C], i, j, k, g);
}

/* Time integration */
__global__ void step_density(float *rho, const float *div, Grid g) {
    POINT_WITHIN(1);
    rho[C] -= DT * div[C];
}

__global__ void step_momentum(float *mx, float *my, float *mz, const float *du, const float *dv, const float *dw,
                              Grid g) {
    POINT_WITHIN(1);
    mx[C] += DT * du[C];
    my[C] += DT * dv[C];
    mz[C] += DT * dw[C];
}

__global__ void step_heat(float *heat, const float *dheat, Grid g) {
    POINT_WITHIN(1);
    heat[C] += DT * dheat[C];
}

__global__ void step_vapour(float *vapour, const float *dvapour, Grid g) {
    POINT_WITHIN(1);
    vapour[C] = fmaxf(0.0f, vapour[C] + DT * dvapour[C]);
}

__global__ void sponge(float *mz, Grid g) {
    EVERY_POINT;
    if (k >= g.nz - 4)
        mz[C] *= 0.9f;
}

/* A fourth-order filter */
__global__ void heat_laplacian(float *lap, const float *heat, Grid g) {
    POINT_WITHIN(1);
    lap[C] = heat[X(1)] + heat[X(-1)] + heat[Y(1)] + heat[Y(-1)] - 4.0f * heat[C];
}

__global__ void filter_heat(float *heat, const float *lap, Grid g) {
    POINT_WITHIN(2);
    heat[C] -= 0.01f * (lap[X(1)] + lap[X(-1)] + lap[Y(1)] + lap[Y(-1)] - 4.0f * lap[C]);
}

/* Warm-rain microphysics */
__global__ void saturation(float *limit, const float *heat, const float *rho, Grid g) {
    EVERY_POINT;
    limit[C] = 0.012f * expf(2.0f * (heat[C] / rho[C] - 1.0f));
}

__global__ void condensation(float *rate, const float *vapour, const float *cloud, const float *limit, Grid g) {
    EVERY_POINT;
    rate[C] = fmaxf(0.3f * (vapour[C] - limit[C]), -cloud[C]);
}

__global__ void change_phase(float *vapour, float *cloud, const float *rate, Grid g) {
    EVERY_POINT;
    vapour[C] -= rate[C];
    cloud[C] += rate[C];
}

__global__ void latent_heating(float *heat, const float *rate, const float *rho, Grid g) {
    EVERY_POINT;
    heat[C] += 0.8f * rho[C] * rate[C];
}

__global__ void autoconversion(float *cloud, float *rain, Grid g) {
    EVERY_POINT;
    float formed = 0.05f * fmaxf(0.0f, cloud[C] - 0.001f);
    cloud[C] -= formed;
    rain[C] += formed;
}

/* Rain falls down each column, and gathers on the ground. */
__global__ void sedimentation(float *rain, float *puddles, Grid g) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= g.nx || j >= g.ny)
        return;
    float falling = 0;
    for (int k = g.nz - 1; k >= 0; k--) {
        float held = rain[C] + falling;
        falling = 0.2f * held;
        rain[C] = held - falling;
    }
    puddles[i + g.nx * j] += falling;
}

/* Boundaries */
__global__ void ground(float *vapour, float *heat, Grid g) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < g.nx && j < g.ny) {
        vapour[AT(i, j, 0)] = 0.014f;
        heat[AT(i, j, 0)] = 1.02f;
    }
}

__global__ void walls(float *mx, Grid g) {
    const int j = blockIdx.x * blockDim.x + threadIdx.x, k = blockIdx.y;
    if (j < g.ny) {
        mx[AT(0, j, k)] = 0;
        mx[AT(g.nx - 1, j, k)] = 0;
    }
}

struct State {
    float *rho, *mx, *my, *mz, *heat, *vapour, *cloud, *rain, *puddles;
};

struct Scratch {
    float *u, *v, *w, *theta, *p, *b, *div, *du, *dv, *dw, *fx, *fy, *fz, *dheat, *dvapour, *lap, *limit, *rate;
};

static const dim3 block(64, 4);

static dim3 volume(Grid g) {
    return dim3((g.nx + block.x - 1) / block.x, (g.ny + block.y - 1) / block.y, g.nz);
}

static void dynamics(const State &s, const Scratch &t, Grid g) {
    const dim3 grid = volume(g);
    velocity_x<<<grid, block>>>(t.u, s.mx, s.rho, g);
    velocity_y<<<grid, block>>>(t.v, s.my, s.rho, g);
    velocity_z<<<grid, block>>>(t.w, s.mz, s.rho, g);
    potential_temperature<<<grid, block>>>(t.theta, s.heat, s.rho, g);
    pressure<<<grid, block>>>(t.p, s.heat, g);
    buoyancy<<<grid, block>>>(t.b, t.theta, s.vapour, s.cloud, g);
    divergence<<<grid, block>>>(t.div, s.mx, s.my, s.mz, g);
    advect_momentum_x<<<grid, block>>>(t.du, t.u, t.v, t.w, g);
    advect_momentum_y<<<grid, block>>>(t.dv, t.u, t.v, t.w, g);
    advect_momentum_z<<<grid, block>>>(t.dw, t.u, t.v, t.w, g);
    pressure_gradient<<<grid, block>>>(t.du, t.dv, t.dw, t.p, g);
    coriolis<<<grid, block>>>(t.du, t.dv, t.u, t.v, g);
    lift<<<grid, block>>>(t.dw, t.b, g);
    heat_flux_x<<<grid, block>>>(t.fx, s.mx, t.theta, g);
    heat_flux_y<<<grid, block>>>(t.fy, s.my, t.theta, g);
    heat_flux_z<<<grid, block>>>(t.fz, s.mz, t.theta, g);
    heat_tendency<<<grid, block>>>(t.dheat, t.fx, t.fy, t.fz, g);
    advect_vapour<<<grid, block>>>(t.dvapour, s.vapour, t.u, t.v, t.w, g);
    step_density<<<grid, block>>>(s.rho, t.div, g);
    step_momentum<<<grid, block>>>(s.mx, s.my, s.mz, t.du, t.dv, t.dw, g);
    step_heat<<<grid, block>>>(s.heat, t.dheat, g);
    step_vapour<<<grid, block>>>(s.vapour, t.dvapour, g);
    sponge<<<grid, block>>>(s.mz, g);
    walls<<<dim3((g.ny + 127) / 128, g.nz), 128>>>(s.mx, g);
    CHECK(cudaGetLastError());
}

static void physics(const State &s, const Scratch &t, Grid g) {
    const dim3 grid = volume(g);
    heat_laplacian<<<grid, block>>>(t.lap, s.heat, g);
    filter_heat<<<grid, block>>>(s.heat, t.lap, g);
    saturation<<<grid, block>>>(t.limit, s.heat, s.rho, g);
    condensation<<<grid, block>>>(t.rate, s.vapour, s.cloud, t.limit, g);
    change_phase<<<grid, block>>>(s.vapour, s.cloud, t.rate, g);
    latent_heating<<<grid, block>>>(s.heat, t.rate, s.rho, g);
    autoconversion<<<grid, block>>>(s.cloud, s.rain, g);
    sedimentation<<<dim3(grid.x, grid.y), block>>>(s.rain, s.puddles, g);
    ground<<<dim3(grid.x, grid.y), block>>>(s.vapour, s.heat, g);
    CHECK(cudaGetLastError());
}

static float *new_scratch(size_t count) {
    float *field;
    CHECK(cudaMalloc(&field, count * sizeof(float)));
    CHECK(cudaMemset(field, 0, count * sizeof(float)));
    return field;
}

int main(int argc, char **argv) {
    Grid g = {768, 768, 80};
    int steps = 30;
    if (argc == 5)
        g = {atoi(argv[1]), atoi(argv[2]), atoi(argv[3])}, steps = atoi(argv[4]);
    const size_t n = (size_t)g.nx * g.ny * g.nz, area = (size_t)g.nx * g.ny;
    const State s = {new_field(n, 1, 0.95f, 1.05f),
                     new_field(n, 2, -0.1f, 0.2f),
                     new_field(n, 3, -0.1f, 0.1f),
                     new_field(n, 4, -0.01f, 0.01f),
                     new_field(n, 5, 0.98f, 1.02f),
                     new_field(n, 6, 0.01f, 0.02f),
                     new_scratch(n),
                     new_scratch(n),
                     new_scratch(area)};
    const Scratch t = {new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n),
                       new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n),
                       new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n), new_scratch(n)};

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        dynamics(s, t, g);
        physics(s, t, g);
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest("heat", s.heat, n);
    print_digest("momentum", s.mx, n);
    print_digest("vapour", s.vapour, n);
    print_digest("puddles", s.puddles, area);
}
