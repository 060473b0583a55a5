/* How the blocks of a pass share a grid: types for the host and the device. */
#ifndef LATHE_FUSE_DEEP_SUPPORT_TILING_H
#define LATHE_FUSE_DEEP_SUPPORT_TILING_H

enum { LATHE_COLUMN_ALIGNMENT = 4, LATHE_INTERIOR_PART = 4, LATHE_PARTS = 7, LATHE_MOST_BOXES = 24 };

typedef struct {
    int first[3], end[3];
} LatheBounds;

/* Element (x, y, z) is at x + y * row + z * plane, if x < width, y < height and that is below `count`. */
typedef struct {
    const void *from;
    void *to;
    int width, height, row, plane, count;
} LatheField;

typedef struct {
    int useful[2];          /* columns and rows of results */
    int below[3], above[3]; /* the halo */
    int extra_planes;       /* iterations that give no results */
    /* An iteration's projected time: by itself, of its multiprocessor's issue slots, and of the memory. */
    float latency_ns, issue_ns, memory_ns;
} LatheTileShape;

/* All that laying out a pass needs to know of its kernel. */
typedef struct {
    LatheTileShape interior, edge;
    int resident_blocks; /* on a multiprocessor */
    float start_ns;      /* the launch, and a tile's setting up */
    float point_ns;      /* of the memory, for each point of the grid */
} LathePassShape;

/* A box that is cut into tiles of one kind. */
typedef struct {
    LatheBounds box;
    int across[2], length, first_block;
} LathePart;

typedef struct {
    LatheBounds domain;                  /* the points that a pass reads and writes */
    LatheBounds inside;                  /* those where no test of a boundary is left, and every field has an element */
    LatheBounds boxes[LATHE_MOST_BOXES]; /* of the stages, within the domain */
    /* The two sides along x and along y, the interior, and its two ends along z, which may be short and so come last.
     */
    LathePart parts[LATHE_PARTS];
    int block_count;
    int is_last; /* no step follows, so what a step would overwrite is stored too */
} LatheTiling;

#endif
