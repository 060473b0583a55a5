/// Fragments FRAGMENTS
/* What the lanes of one warp have published in their Exchange, by lane and word. */
typedef EXCHANGE_SPACE const uint (*Fragments)[FRAGMENT_WORDS];
#define FRAGMENTS(side) ((Fragments)exchange->fragments[side][thread / 32 * 32])

/// matrix_pair
/* Matrices of 8 by 8 halves lie either with a row in each lane, or with two elements of each matrix in each lane. */
uint matrix_element(Fragments lanes, bool has_rows, uint matrix, uint row, uint column) {
    uint word = has_rows ? lanes[8 * matrix + row][column / 2] : lanes[4 * row + column / 2][matrix];
    return word >> 16 * (column % 2) & 0xffff;
}

uint matrix_pair(Fragments lanes, bool has_rows, bool transposes, uint matrix, uint row, uint pair) {
    uint word = 0;
    for (uint i = 0; i < 2; i++) {
        uint column = 2 * pair + i;
        word |= matrix_element(lanes, has_rows, matrix, transposes ? column : row, transposes ? row : column) << 16 * i;
    }
    return word;
}

/// OF_F16 OF_BF16 OF_TF32 OF_E4M3 OF_E5M2 OF_S8 OF_U8 OF_S4 OF_U4
enum { OF_TF32, OF_F16, OF_BF16, OF_E4M3, OF_E5M2, OF_S8, OF_U8, OF_S4, OF_U4 };

/// float_element
float float_element(uint bits, int type) {
    if (type == OF_TF32)
        return as_float(bits & 0xffffe000);
    if (type == OF_BF16)
        return bfloat_to_float(bits);
    if (type != OF_E4M3)
        return half_to_float(type == OF_F16 ? bits : bits << 8);
    return (bits & 0x7f) == 0x7f ? NAN : 256 * half_to_float((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

/// DOT_EACH
/* Visits the words of a row of A and a column of B. Four lanes hold a stretch of each, and then their next words do. A
 * has two words for a stretch if it has 16 rows, and B's words follow A's. */
#define DOT_EACH                                                                                                       \
    for (uint stretch = 0; stretch < b_words; stretch++)                                                               \
        for (uint part = 0; part < 4; part++)
#define WORD_OF_A lanes[row % 8 * 4 + part][stretch * (a_words / b_words) + row / 8]
#define WORD_OF_B lanes[column * 4 + part][a_words + stretch]

/// float_dot
__attribute__((noinline)) float float_dot(Fragments lanes, uint row, uint column, uint a_words, uint b_words,
                                          int a_type, int b_type, float sum) {
    uint bits = a_type == OF_TF32 ? 32 : a_type <= OF_BF16 ? 16 : 8;
    DOT_EACH {
        for (uint shift = 0; shift < 32; shift += bits)
            sum += float_element(WORD_OF_A >> shift, a_type) * float_element(WORD_OF_B >> shift, b_type);
    }
    return sum;
}

/// integer_dot
int integer_element(uint word, uint shift, uint bits, int type) {
    uint top = word << (32 - bits - shift);
    return type == OF_S8 || type == OF_S4 ? (int)top >> (32 - bits) : (int)(top >> (32 - bits));
}

__attribute__((noinline)) long integer_dot(Fragments lanes, uint row, uint column, uint a_words, uint b_words,
                                           int a_type, int b_type, long sum) {
    uint bits = a_type <= OF_U8 ? 8 : 4;
    DOT_EACH {
        for (uint shift = 0; shift < 32; shift += bits)
            sum += integer_element(WORD_OF_A, shift, bits, a_type) * integer_element(WORD_OF_B, shift, bits, b_type);
    }
    return sum;
}

/// double_dot
double published_double(Fragments lanes, uint lane, uint index) {
    return as_double(upsample(lanes[lane][2 * index + 1], lanes[lane][2 * index]));
}

double double_dot(Fragments lanes, uint row, uint column, uint a_count, double sum) {
    for (uint k = 0; k < 4; k++)
        sum = fma(published_double(lanes, row % 8 * 4 + k, row / 8), published_double(lanes, column * 4 + k, a_count),
                  sum);
    return sum;
}

/// quad_pair_dot
/* Volta's shape: each four lanes, with the four that lie 16 further on, have a product of their own. A lane holds the
 * four elements along K of one row or column, or else the elements of four of them at one place along K. */
float quad_pair_element(Fragments lanes, uint lane, uint first_word, bool is_along_k, uint line, uint k) {
    uint holder = (lane & 12) + line / 4 * 16 + (is_along_k ? line % 4 : k), index = is_along_k ? k : line % 4;
    return half_to_float(lanes[holder][first_word + index / 2] >> 16 * (index % 2));
}

__attribute__((noinline)) float quad_pair_dot(Fragments lanes, uint lane, uint row, uint column, bool a_is_along_k,
                                              bool b_is_along_k, float sum) {
    for (uint k = 0; k < 4; k++)
        sum += quad_pair_element(lanes, lane, 0, a_is_along_k, row + lane / 16 * 4, k) *
               quad_pair_element(lanes, lane, 2, b_is_along_k, column, k);
    return sum;
}
