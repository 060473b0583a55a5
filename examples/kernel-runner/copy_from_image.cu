/* One thread a pixel, along X. The image comes out column by column. A texture does not know its size, so the case
 * passes that. */
__global__ void copyFromImage(cudaTextureObject_t source, unsigned char *destination, int width, int height) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel < width * height)
        destination[pixel] = tex2D<unsigned char>(source, pixel / height + 0.5f, pixel % height + 0.5f);
}
