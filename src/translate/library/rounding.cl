/// TO_NEAREST TOWARDS_ZERO DOWNWARDS UPWARDS
enum { TO_NEAREST, TOWARDS_ZERO, DOWNWARDS, UPWARDS };

/// steps_for
/* From the nearest value to the one in `direction`, in steps of magnitude. `error` has the sign of exact - nearest. */
int steps_for(bool is_negative, int error, int direction) {
    int outwards = is_negative ? -error : error;
    bool goes_outwards = direction == (is_negative ? DOWNWARDS : UPWARDS);
    return goes_outwards ? outwards > 0 : -(outwards < 0);
}

/// SIGN_OF
#define SIGN_OF(x) (((x) > 0) - ((x) < 0))

/// redirect_f32
float redirect_f32(float nearest, int error, int direction) {
    return as_float(as_int(nearest) + steps_for(as_int(nearest) < 0, error, direction));
}

/// redirect_f64
double redirect_f64(double nearest, int error, int direction) {
    return as_double(as_long(nearest) + steps_for(as_long(nearest) < 0, error, direction));
}

/// make_odd
/* Rounding to odd remembers that something was lost, so a later and coarser rounding is as if it were the only one. */
float make_odd(float nearest, int error) {
    return as_float(as_uint(redirect_f32(nearest, error, TOWARDS_ZERO)) | (error != 0));
}

/// fma_to_odd
/* For 16-bit floats, whose product is exact unless it leaves a float's range. */
float fma_to_odd(float a, float b, float c) {
    float product = a * b, sum = product + c, from_c = sum - product, error = (product - (sum - from_c)) + (c - from_c);
    return isnormal(product) ? make_odd(sum, SIGN_OF(error)) : fma(a, b, c);
}

/// double_to_odd
float double_to_odd(double x) {
    return make_odd((float)x, SIGN_OF(x - (float)x));
}

/// ulong_error
int ulong_error(ulong x, bool overflows, ulong nearest) {
    return overflows ? -1 : (x > nearest) - (x < nearest);
}

/// ulong_to_odd long_to_odd ulong_to_float_directed long_to_float_directed
int float_error(ulong x) {
    float nearest = x;
    return ulong_error(x, nearest >= 0x1p64f, nearest < 0x1p64f ? (ulong)nearest : 0);
}

float ulong_to_odd(ulong x) {
    return make_odd(x, float_error(x));
}

float long_to_odd(long x) {
    return x < 0 ? -ulong_to_odd(0 - (ulong)x) : ulong_to_odd(x);
}

float ulong_to_float_directed(ulong x, int direction) {
    return redirect_f32(x, float_error(x), direction);
}

float long_to_float_directed(long x, int direction) {
    return redirect_f32(x, x < 0 ? -float_error(0 - (ulong)x) : float_error(x), direction);
}

/// ulong_to_double_directed long_to_double_directed
int double_error(ulong x) {
    double nearest = x;
    return ulong_error(x, nearest >= 0x1p64, nearest < 0x1p64 ? (ulong)nearest : 0);
}

double ulong_to_double_directed(ulong x, int direction) {
    return redirect_f64(x, double_error(x), direction);
}

double long_to_double_directed(long x, int direction) {
    return redirect_f64(x, x < 0 ? -double_error(0 - (ulong)x) : double_error(x), direction);
}

/// double_to_float_directed
float double_to_float_directed(double x, int direction) {
    return redirect_f32((float)x, SIGN_OF(x - (float)x), direction);
}

/// sum_error
double sum_error(double a, double b) {
    double larger = fabs(a) >= fabs(b) ? a : b;
    double smaller = fabs(a) >= fabs(b) ? b : a;
    return smaller - ((a + b) - larger);
}

/// add_directed_f64
double add_directed_f64(double a, double b, int direction) {
    if (a + b == 0 && direction == DOWNWARDS)
        return as_double((as_ulong(a) | as_ulong(b)) & 1ul << 63);
    return redirect_f64(a + b, SIGN_OF(sum_error(a, b)), direction);
}

/// multiply_directed_f64
/* Errors are found at a scale where nothing underflows. */
double multiply_directed_f64(double a, double b, int direction) {
    int a_exponent, b_exponent;
    double a_part = frexp(a, &a_exponent), b_part = frexp(b, &b_exponent);
    double error = fma(a_part, b_part, -ldexp(a * b, -a_exponent - b_exponent));
    return redirect_f64(a * b, SIGN_OF(error), direction);
}

/// divide_directed_f64
double divide_directed_f64(double a, double b, int direction) {
    int a_exponent, b_exponent;
    double a_part = frexp(a, &a_exponent), b_part = frexp(b, &b_exponent);
    double error = fma(-ldexp(a / b, b_exponent - a_exponent), b_part, a_part) * b_part;
    return redirect_f64(a / b, SIGN_OF(error), direction);
}

/// root_directed_f64
double root_directed_f64(double x, int direction) {
    double root = sqrt(x), scale = x < 1 ? 0x1p200 : 1;
    return redirect_f64(root, SIGN_OF(fma(-root * scale, root * scale, x * scale * scale)), direction);
}

/// fma_directed_f64
/* After Boldo and Muller, "Exact and approximated error of the FMA". */
double fma_directed_f64(double a, double b, double c, int direction) {
    double nearest = fma(a, b, c);
    if (!isfinite(a) || !isfinite(b) || !isfinite(c))
        return nearest;
    if (a == 0 || b == 0)
        return add_directed_f64(a * b, c, direction);

    int a_exponent, b_exponent, c_exponent;
    double a_part = frexp(a, &a_exponent), b_part = frexp(b, &b_exponent), c_part = frexp(c, &c_exponent);
    int scale = a_exponent + b_exponent;
    double high = a_part * b_part, low = fma(a_part, b_part, -high), scaled = ldexp(nearest, -scale);
    if (c != 0 && c_exponent - scale > 200)
        return redirect_f64(nearest, SIGN_OF(high), direction);

    c_part = ldexp(c_part, clamp(c_exponent - scale, -200, 200));
    double rest = c_part + low;
    double error = (((high + rest) - scaled) + sum_error(high, rest)) + sum_error(c_part, low);

    if (nearest == 0 && error == 0 && direction == DOWNWARDS)
        return -0.0;
    return redirect_f64(nearest, SIGN_OF(error), direction);
}

/// add_directed_f32
/* Rounding twice in one direction is rounding once. */
float add_directed_f32(double a, double b, int direction) {
    return double_to_float_directed(add_directed_f64(a, b, direction), direction);
}

/// multiply_directed_f32
float multiply_directed_f32(double a, double b, int direction) {
    return double_to_float_directed(a * b, direction);
}

/// fma_directed_f32
float fma_directed_f32(double a, double b, double c, int direction) {
    return add_directed_f32(a * b, c, direction);
}

/// divide_directed_f32
float divide_directed_f32(double a, double b, int direction) {
    return double_to_float_directed(a / b, direction);
}

/// root_directed_f32
float root_directed_f32(double x, int direction) {
    return double_to_float_directed(sqrt(x), direction);
}

/// half_to_float
float half_to_float(ushort bits) {
    uint magnitude = bits & 0x7fff;
    float value = as_float(magnitude << 13 | 0x7f800000);

    if (magnitude < 0x7c00)
        value = as_float((magnitude << 13) + 0x38000000);
    if (magnitude < 0x400)
        value = magnitude * 0x1p-24f;
    return as_float(as_uint(value) | (uint)(bits & 0x8000) << 16);
}

/// bfloat_to_float
float bfloat_to_float(ushort bits) {
    return as_float((uint)bits << 16);
}

/// shift_rounding
uint shift_rounding(uint magnitude, uint count, bool is_negative, int direction) {
    uint lost = (1u << count) - 1;
    uint bias = 0;
    if (direction == TO_NEAREST)
        bias = lost / 2 + (magnitude >> count & 1);
    else if (direction == (is_negative ? DOWNWARDS : UPWARDS))
        bias = lost;
    return (magnitude + bias) >> count;
}

/// float_to_half
ushort float_to_half(float x, int direction) {
    uint magnitude = as_uint(x) & 0x7fffffff, exponent = magnitude >> 23, sign = as_uint(x) >> 16 & 0x8000;
    if (exponent == 255)
        return x != x ? 0x7fff : sign | 0x7c00;

    if (exponent > 112)
        return sign | shift_rounding((exponent > 142 ? 0x477fffff : magnitude) - 0x38000000, 13, sign, direction);

    uint significand = (magnitude & 0x7fffff) | (exponent ? 0x800000 : 0);
    return sign | shift_rounding(significand, exponent > 100 ? 126 - exponent : 26, sign, direction);
}

/// float_to_bfloat
ushort float_to_bfloat(float x, int direction) {
    uint sign = as_uint(x) >> 16 & 0x8000;
    return x != x ? 0x7fff : sign | shift_rounding(as_uint(x) & 0x7fffffff, 16, sign, direction);
}

/// float_to_double_bits
/* For a device without doubles. */
ulong float_to_double_bits(float value) {
    uint bits = as_uint(value), exponent = bits >> 23 & 255;
    ulong sign = (ulong)(bits >> 31) << 63, fraction = bits & 0x7fffff;
    if (exponent == 255)
        return sign | 2047ul << 52 | fraction << 29;
    if (exponent)
        return sign | (ulong)(exponent + 1023 - 127) << 52 | fraction << 29;
    if (!fraction)
        return sign;

    /* A subnormal float is a normal double, whose leading bit is implied. */
    uint top = 63 - clz(fraction);
    return sign | (ulong)(top + 1023 - 149) << 52 | (fraction ^ 1ul << top) << (52 - top);
}
