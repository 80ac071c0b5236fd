/* SIFT-like descriptors, pooled from eight orientation channels (GNF, section 2.2.2). */

enum { CHANNELS = 8, MOST_CELLS = 8, MOST_DESCRIBED = MOST_CELLS * MOST_CELLS * CHANNELS };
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
    Span *spans;     /* of each row of blocks, and of one more */
} Canvas;

static void read_descriptor(Reader *reader, int landmarks, Descriptor *descriptor) {
    descriptor->zoom = read_real(reader, 4, 2048);
    descriptor->cells = read_int(reader, 2, MOST_CELLS);
    descriptor->count = read_int(reader, 1, landmarks);
    descriptor->anchors = read_ints(reader, descriptor->count, 2, 0, landmarks - 1);
    descriptor->pitch = descriptor->cells * descriptor->cells * CHANNELS;
}

/* Landmarks share a canvas of up to this many blocks. Beyond it, one for each is quicker. */
static int most_blocks(int landmarks, int span) { return landmarks * span * (span + 6); }

static void reserve_canvas(Heap *heap, int landmarks, Canvas *canvas) {
    int blocks = most_blocks(landmarks, 2 * MOST_CELLS + 1);
    canvas->greys = RESERVE(heap, int16_t, 16 * blocks); /* 4 a block, and the margins */
    canvas->blocks = RESERVE(heap, int16_t, CHANNELS * (blocks + LANES));
    canvas->spans = RESERVE(heap, Span, FARTHEST + 2 * MOST_CELLS + 4);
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

static void clear_spans(Canvas canvas, int width, int height) {
    for (int row = 0; row <= height; row++)
        canvas.spans[row].first = width, canvas.spans[row].end = 0;
}

/* Ask for a square of blocks. Their gradients need one more each way. */
INLINE void need_blocks(Canvas canvas, int column, int row, int span) {
    for (Span *at = canvas.spans + row; at <= canvas.spans + row + span; at++)
        at->first = MIN(at->first, column), at->end = MAX(at->end, column + span + 1);
}

/* Spare lanes overwrite the start of the next row, before that is filled. */
static void fill_blocks(const Level *level, int left, int top, int width, int height,
                        Canvas canvas) {
    const int stride = 2 * width + 2;
    warp(level, 2 * left - 1, 2 * top - 1, stride, 2 * height + 2, canvas.spans, canvas.greys);
    for (int row = 0; row < height; row++)
        for (int column = canvas.spans[row].first; column + 1 < canvas.spans[row].end;
             column += LANES)
            sum_blocks(canvas.greys + (2 * row + 1) * stride + 2 * column, stride,
                       canvas.blocks + (row * width + column) * CHANNELS);
}

INLINE Floats blocks_at(const int16_t *blocks) { return to_floats(load_widened(blocks)); }

/* A cell covers the whole of one block, and `share` of the next and the rest of the one before. */
INLINE Floats covered(Floats before, Floats whole, Floats next, float share) {
    return addf(addf(mulf(before, splatf(1 - share)), mulf(next, splatf(share))), whole);
}

/* Writes up to a whole vector past the descriptor. */
static void normalise(const float *sums, float total, int count, int16_t *out) {
    const Floats gain = splatf(CONTRAST / (total / (float)count + FLOOR));
    for (int i = 0; i < count; i += LANES) {
        Floats value = addf(rootf(mulf(loadf(sums + i), gain)), splatf(0.5f));
        store_narrowed(out + i, truncated(minf(value, splatf(255))));
    }
}

/* One descriptor's sums, from the blocks at its corner and its offset (x, y) into them. Returns
 * their total. */
INLINE float pool(const int16_t *blocks, int pitch, float x, float y, int cells,
                  float *RESTRICT sums) {
    ALIGNED float rows[MOST_CELLS][(2 * MOST_CELLS + 2) * CHANNELS];
    float s[CHANNELS];
    for (int i = 0; i < (2 * cells + 1) * CHANNELS; i += LANES) {
        const int16_t *at = blocks + i;
        Floats before = blocks_at(at);
        for (int row = 0; row < cells; row++, at += 2 * pitch) {
            const Floats next = blocks_at(at + 2 * pitch);
            storef(rows[row] + i, covered(before, blocks_at(at + pitch), next, y));
            before = next;
        }
    }
    for (int lane = 0; lane < CHANNELS; lane += NARROW_LANES) {
        Narrow strength = splatn(0);
        for (int row = 0; row < cells; row++)
            for (int cell = 0; cell < cells; cell++) {
                const float *at = rows[row] + 2 * cell * CHANNELS + lane;
                const Narrow ends =
                    addn(muln(loadn(at), splatn(1 - x)), muln(loadn(at + 2 * CHANNELS), splatn(x)));
                const Narrow sum = addn(ends, loadn(at + CHANNELS));
                storen(sums + (row * cells + cell) * CHANNELS + lane, sum);
                strength = addn(strength, sum);
            }
        storen(s + lane, strength);
    }
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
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
    const int cells = descriptor->cells, span = 2 * cells + 1;
    const int count = descriptor->count, values = descriptor->pitch;
    ALIGNED float sums[2][MOST_DESCRIBED] = {{0}};
    float totals[2] = {0};
    int left = INT_MAX, top = INT_MAX, right = INT_MIN, bottom = INT_MIN;
    for (int i = 0; i < count; i++) {
        Point corner = corner_of(descriptor, local[descriptor->anchors[i]]);
        int column = (int)floor(corner.x), row = (int)floor(corner.y);
        left = MIN(left, column), right = MAX(right, column + span);
        top = MIN(top, row), bottom = MAX(bottom, row + span);
    }
    const int shared = (right - left) * (bottom - top) <= most_blocks(count, span);
    const int width = shared ? right - left : span, height = shared ? bottom - top : span;
    const int pitch = width * CHANNELS;
    clear_spans(canvas, width, height);
    for (int i = 0; shared && i < count; i++) {
        const Point corner = corner_of(descriptor, local[descriptor->anchors[i]]);
        need_blocks(canvas, (int)floor(corner.x) - left, (int)floor(corner.y) - top, span);
    }
    if (shared) fill_blocks(&level, left, top, width, height, canvas);
    else need_blocks(canvas, 0, 0, span);
    for (int i = 0; i < count; i++) {
        Point corner = corner_of(descriptor, local[descriptor->anchors[i]]);
        int column = (int)floor(corner.x), row = (int)floor(corner.y);
        if (!shared) fill_blocks(&level, left = column, top = row, span, span, canvas);
        const int16_t *first = canvas.blocks + (row - top) * pitch + (column - left) * CHANNELS;
        const float x = (float)(corner.x - column), y = (float)(corner.y - row);
        /* A constant lets the compiler lay the usual loops out flat. */
        totals[i % 2] = cells == 4 ? pool(first, pitch, x, y, 4, sums[i % 2])
                                   : pool(first, pitch, x, y, cells, sums[i % 2]);
        /* Normalising lags by one, so that it need not wait for its total. */
        if (i) normalise(sums[1 - i % 2], totals[1 - i % 2], values, out + (i - 1) * values);
    }
    normalise(sums[1 - count % 2], totals[1 - count % 2], values, out + (count - 1) * values);
}
