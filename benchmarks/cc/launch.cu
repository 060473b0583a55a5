/* Launches a one-thread kernel COUNT times after one to warm up. Prints the device and the microseconds for each. */
#include <chrono>

__global__ void add(int *total, int amount) {
    *total += amount;
}

int main(int, char **argv) {
    int count = atoi(argv[1]), *total, back = 0;
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    cudaMalloc(&total, sizeof *total);
    cudaMemcpy(total, &back, sizeof back, cudaMemcpyHostToDevice);
    add<<<1, 1>>>(total, 1);
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++)
        add<<<1, 1>>>(total, 1);
    cudaMemcpy(&back, total, sizeof back, cudaMemcpyDeviceToHost);
    std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    printf("%s\n%f\n", properties.name, elapsed.count() / count);
    return back != count + 1;
}
