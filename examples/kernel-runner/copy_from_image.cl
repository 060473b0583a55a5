/* One work-item a pixel, along X. The image comes out column by column. */
__kernel void copyFromImage(__read_only image2d_t source, __global uchar *destination) {
    int pixel = get_global_id(0), height = get_image_height(source);
    if (pixel < get_image_width(source) * height)
        destination[pixel] = read_imageui(source, (int2)(pixel / height, pixel % height)).x;
}
