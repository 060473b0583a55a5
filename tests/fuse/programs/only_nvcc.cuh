/* Only some compilers include this from compilers.cu. */
#define OFFSET 5
