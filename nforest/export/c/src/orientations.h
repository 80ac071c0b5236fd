/* SIFT-like descriptors, pooled from eight orientation channels (GNF, section 2.2.2). */

enum { CHANNELS = 8, MOST_CELLS = 8 };
static const float FLOOR = 24; /* added to a descriptor's mean, so that flat patches stay dim */
static const float CONTRAST = 4096;  /* an entry of average strength becomes the root of this */
static const double FARTHEST = 4096; /* canvas pixels from the centre to a landmark */

typedef struct Descriptor {
    double zoom;
    int cells;
    int count;              /* of the anchors */
    const int32_t *anchors; /* the landmarks that it describes */
    int pitch;              /* values from one anchor's descriptor to the next */
} Descriptor;

typedef struct Canvas {
    int16_t *greys;
    int16_t *blocks; /* each channel's sum over 2 x 2 pixels */
} Canvas;

/* Landmarks share a canvas of up to this many blocks. Beyond it, one for each is quicker. */
static int most_blocks(int landmarks, int span) { return landmarks * span * (span + 2); }

static void reserve_canvas(Heap *heap, int landmarks, int cells, Canvas *canvas) {
    int blocks = most_blocks(landmarks, 2 * cells + 1);
    canvas->greys = RESERVE(heap, int16_t, 12 * blocks); /* 4 a block, and the margins */
    canvas->blocks = RESERVE(heap, int16_t, CHANNELS *blocks);
}

/* Each gradient's parts to the right, down, left and up, with the diagonals between them. */
typedef struct Parts {
    Ints right, down_right, down, down_left, left, up_left, up, up_right;
} Parts;

INLINE Parts parts_of(const int16_t *row, int stride) {
    Ints x = sub16(load16(row + 2), load16(row));
    Ints y = sub16(load16(row + 1 + stride), load16(row + 1 - stride));
    Ints right = max16(x, splat32(0)), left = sub16(right, x);
    Ints down = max16(y, splat32(0)), up = sub16(down, y);
    Parts parts = {right, min16(right, down), down, min16(down, left),
                   left,  min16(left, up),    up,   min16(up, right)};
    return parts;
}

/* The block sums of an axis and of the diagonal after it. The axis gives up what its diagonals
 * took. */
INLINE Ints channel_pair(Ints before, Ints axis, Ints after) {
    const Ints ones = splat32(0x10001);
    Ints own = pair_products(sub16(sub16(axis, before), after), ones);
    return or32(own, SHIFT_LEFT(pair_products(after, ones), 16));
}

INLINE void sum_blocks(const int16_t *row, int stride, int16_t *out) {
    Parts a = parts_of(row, stride), b = parts_of(row + stride, stride);
    Ints down_right = add16(a.down_right, b.down_right),
         down_left = add16(a.down_left, b.down_left);
    Ints up_left = add16(a.up_left, b.up_left), up_right = add16(a.up_right, b.up_right);
    store_interleaved(out, channel_pair(up_right, add16(a.right, b.right), down_right),
                      channel_pair(down_right, add16(a.down, b.down), down_left),
                      channel_pair(down_left, add16(a.left, b.left), up_left),
                      channel_pair(up_left, add16(a.up, b.up), up_right));
}

/* The rows of blocks are filled to whole vectors. */
static void fill_blocks(const Level *level, int left, int top, int width, int height,
                        Canvas canvas) {
    int pitch = rounded_up(width, LANES), stride = 2 * pitch + 8;
    warp(level, 2 * left - 1, 2 * top - 1, 2 * width + 2, 2 * height + 2, stride, canvas.greys);
    for (int row = 0; row < height; row++)
        for (int column = 0; column < pitch; column += LANES)
            sum_blocks(canvas.greys + (2 * row + 1) * stride + 2 * column, stride,
                       canvas.blocks + (row * pitch + column) * CHANNELS);
}

INLINE Floats blocks_at(const int16_t *blocks) { return to_floats(load_widened(blocks)); }

/* A cell covers the whole of one block, and `share` of the next and the rest of the one before. */
INLINE Floats covered(Floats before, Floats whole, Floats next, float share) {
    return addf(addf(mulf(before, splatf(1 - share)), mulf(next, splatf(share))), whole);
}

static void normalise(const float *sums, int count, int16_t *out) {
    float s[CHANNELS];
    for (int lane = 0; lane < CHANNELS; lane += LANES) {
        Floats strength = splatf(0);
        for (int i = lane; i < count; i += CHANNELS) strength = addf(strength, loadf(sums + i));
        storef(s + lane, strength);
    }
    float total = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
    Floats gain = splatf(CONTRAST / (total / (float)count + FLOOR));
    for (int i = 0; i < count; i += LANES) {
        Floats value = addf(rootf(mulf(loadf(sums + i), gain)), splatf(0.5f));
        store_narrowed(out + i, truncated(minf(value, splatf(255))));
    }
}

/* One descriptor, from the blocks at its corner and its offset (x, y) into them. */
static void pool(const int16_t *blocks, int pitch, float x, float y, int cells, int16_t *out) {
    float sums[MOST_CELLS * MOST_CELLS * CHANNELS];
    for (int row = 0; row < cells; row++)
        for (int lane = 0; lane < CHANNELS; lane += LANES) {
            const int16_t *at = blocks + 2 * row * pitch + lane;
#define COLUMN(at) covered(blocks_at(at), blocks_at((at) + pitch), blocks_at((at) + 2 * pitch), y)
            Floats before = COLUMN(at);
            for (int cell = 0; cell < cells; cell++, at += 2 * CHANNELS) {
                Floats whole = COLUMN(at + CHANNELS), next = COLUMN(at + 2 * CHANNELS);
                storef(sums + (row * cells + cell) * CHANNELS + lane,
                       covered(before, whole, next, x));
                before = next;
            }
#undef COLUMN
        }
    normalise(sums, cells * cells * CHANNELS, out);
}

/* Where a landmark's descriptor starts, in blocks. */
INLINE Point corner_of(const Descriptor *descriptor, Point local) {
    double x = clipped(local.x * descriptor->zoom, FARTHEST), shift = 0.25 - descriptor->cells;
    return point(x / 2 + shift, clipped(local.y * descriptor->zoom, FARTHEST) / 2 + shift);
}

static void describe(const Descriptor *descriptor, Pyramid *pyramid, Frame frame,
                     const Point *local, Canvas canvas, int16_t *out) {
    Level level =
        level_for(pyramid, frame_of(frame.centre, scaled(frame.axis, 1 / descriptor->zoom)));
    int span = 2 * descriptor->cells + 1, count = descriptor->count;
    int left = INT_MAX, top = INT_MAX, right = INT_MIN, bottom = INT_MIN;
    for (int i = 0; i < count; i++) {
        Point corner = corner_of(descriptor, local[descriptor->anchors[i]]);
        int column = (int)floor(corner.x), row = (int)floor(corner.y);
        left = MIN(left, column), right = MAX(right, column + span);
        top = MIN(top, row), bottom = MAX(bottom, row + span);
    }
    int shared = rounded_up(right - left, LANES) * (bottom - top) <= most_blocks(count, span);
    int pitch = rounded_up(shared ? right - left : span, LANES) * CHANNELS;
    if (shared) fill_blocks(&level, left, top, right - left, bottom - top, canvas);
    for (int i = 0; i < count; i++, out += descriptor->pitch) {
        Point corner = corner_of(descriptor, local[descriptor->anchors[i]]);
        int column = (int)floor(corner.x), row = (int)floor(corner.y);
        if (!shared) fill_blocks(&level, left = column, top = row, span, span, canvas);
        pool(canvas.blocks + (row - top) * pitch + (column - left) * CHANNELS, pitch,
             (float)(corner.x - column), (float)(corner.y - row), descriptor->cells, out);
    }
}
