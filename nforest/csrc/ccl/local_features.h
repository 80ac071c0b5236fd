/* Local binary features: pixel differences, through a forest for each landmark (CCL, section 3.2).
 */

enum { SUBPIXELS = 16 }; /* of a canvas pixel, in which places are counted */
enum { MOST_PROBES = 256, MOST_LOCAL_DEPTH = 8, MOST_LOCAL_TREES = 1 << 12 };

/* The pixels that are read round each landmark. */
typedef struct Probes {
    double zoom;
    int count;              /* a multiple of 8 */
    const int32_t *offsets; /* every x and then every y, in subpixels */
} Probes;

/* A node goes right if its first pixel less its second exceeds its threshold. */
typedef struct LocalForests {
    int landmarks, trees, depth, probes;
    const int16_t *nodes; /* first pixel, second pixel and threshold, in heap order */
} LocalForests;

static void read_probes(Reader *reader, Probes *probes) {
    probes->zoom = read_real(reader, 4, 2048);
    probes->count = read_int(reader, 8, MOST_PROBES);
    require(reader, probes->count % 8 == 0);
    probes->offsets = read_ints(reader, 2 * probes->count, 4, INT32_MIN, INT32_MAX);
}

static void read_local_forests(Reader *reader, int landmarks, int probes, LocalForests *forests) {
    forests->landmarks = landmarks, forests->probes = probes;
    forests->trees = read_int(reader, 1, MOST_LOCAL_TREES);
    forests->depth = read_int(reader, 1, MOST_LOCAL_DEPTH);
    const uint64_t count = (uint64_t)3 * landmarks * forests->trees * ((1 << forests->depth) - 1);
    const uint8_t *bytes = take(reader, count, 2);
    int16_t *nodes = bytes ? RESERVE(&reader->heap, int16_t, count) : NULL;
    for (size_t i = 0; nodes && i < count; i++) {
        nodes[i] = (int16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8);
        require(reader, i % 3 == 2 || (0 <= nodes[i] && nodes[i] < probes));
    }
    forests->nodes = nodes;
}

/* Each landmark's grey levels, for a shape that lies at `local` in `frame`. */
static void probe(const Probes *probes, Pyramid *pyramid, Frame frame, const Point *local,
                  int landmarks, int16_t *out) {
    const Level level =
        level_for(pyramid, frame_of(frame.centre, scaled(frame.axis, 1 / probes->zoom)));
    const int64_t a = fixed(level.frame.axis.x / SUBPIXELS, FIXED_REACH);
    const int64_t b = fixed(level.frame.axis.y / SUBPIXELS, FIXED_REACH);
    const int64_t left = fixed(level.frame.centre.x, FIXED_REACH);
    const int64_t top = fixed(level.frame.centre.y, FIXED_REACH);
    const int count = probes->count;
    int32_t across[MOST_PROBES] = {0}, down[MOST_PROBES] = {0};
    for (int i = 0; i < count; i++) {
        const int64_t u = probes->offsets[i], v = probes->offsets[count + i];
        across[i] = (int32_t)(u * a - v * b), down[i] = (int32_t)(u * b + v * a);
    }
    for (const Point *at = local; at < local + landmarks; at++, out += count) {
        const int64_t u = (int64_t)floor(clipped(at->x * probes->zoom, FARTHEST) * SUBPIXELS + 0.5);
        const int64_t v = (int64_t)floor(clipped(at->y * probes->zoom, FARTHEST) * SUBPIXELS + 0.5);
        const Ints x = splat32((int32_t)(left + u * a - v * b));
        const Ints y = splat32((int32_t)(top + u * b + v * a));
        for (int i = 0; i < count; i += LANES) {
            const Ints greys = sample(level.paired, level.side, add32(x, load32(across + i)),
                                      add32(y, load32(down + i)));
            store_narrowed(out + i, SHIFT_RIGHT(greys, 3));
        }
    }
}

/* The feature that each tree of each landmark turns on. A landmark's trees step together. */
static void local_features(const LocalForests *forests, const int16_t *greys,
                           int32_t *RESTRICT out) {
    const int trees = forests->trees, nodes = (1 << forests->depth) - 1;
    memset(out, 0, sizeof *out * forests->landmarks * trees);
    for (int first = 0; first < forests->landmarks * trees; first += trees) {
        for (int level = 0; level < forests->depth; level++)
            for (int tree = first; tree < first + trees; tree++) {
                const int16_t *node = forests->nodes + 3 * ((size_t)tree * nodes + out[tree]);
                out[tree] = 2 * out[tree] + 1 + (greys[node[0]] - greys[node[1]] > node[2]);
            }
        for (int tree = first; tree < first + trees; tree++)
            out[tree] += tree * (nodes + 1) - nodes;
        greys += forests->probes;
    }
}
