/* Where a video's picture has changed, which is where something new may be. */

enum { GLIMPSE = 160, LEAST_GAP = 8 }; /* the most pixels each way, and the gap between them */
enum { CHANGES_APART = 8 }; /* columns: changes that are further apart get windows of their own */
static const double NOTICED = 0.08; /* of a frame's range of greys */
static const double HAIR = 0.2;     /* of a shape's width: how far beside it a change is its own */

/* A few of a frame's pixels, and how far each is from the one that it replaced. */
typedef struct Glimpse {
    uint8_t values[GLIMPSE][GLIMPSE], differences[GLIMPSE][GLIMPSE];
    int rows, columns;  /* with no rows, any frame counts as changed */
    int gap, unnoticed; /* the pixels between two, and the largest difference that is no change */
    int next;           /* the column from which changes have yet to be given */
} Glimpse;

/* Returns 0 if there is no last one of this size to compare it with. */
static int take_glimpse(Glimpse *glimpse, const Pixels *image) {
    const int gap = MAX(LEAST_GAP, (MAX(image->width, image->height) - 1) / GLIMPSE + 1);
    const int rows = (image->height - 1) / gap + 1, columns = (image->width - 1) / gap + 1;
    const int compares = rows == glimpse->rows && columns == glimpse->columns;
    int darkest = 255, brightest = 0;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) {
            const uint8_t value = pixel_at(image, row_at(image, y * gap), x * gap)[image->colour];
            glimpse->differences[y][x] = (uint8_t)abs(value - glimpse->values[y][x]);
            glimpse->values[y][x] = value;
            darkest = MIN(darkest, value), brightest = MAX(brightest, value);
        }
    glimpse->rows = rows, glimpse->columns = columns, glimpse->gap = gap, glimpse->next = 0;
    glimpse->unnoticed = (int)(NOTICED * (brightest - darkest));
    return compares;
}

static int glimpse_index(const Glimpse *glimpse, double place) {
    return (int)ceil(MIN(MAX(place / glimpse->gap, 0), (double)GLIMPSE));
}

/* Forget the changes that are a track's own, or its hair's. */
static void overlook(Glimpse *glimpse, const Track *track) {
    const double margin = HAIR * (track->most.x - track->least.x);
    const int left = glimpse_index(glimpse, track->least.x - margin);
    const int right = glimpse_index(glimpse, track->most.x + margin);
    const int bottom = glimpse_index(glimpse, track->most.y + margin);
    for (int y = glimpse_index(glimpse, track->least.y - 3 * margin); y < bottom; y++)
        memset(glimpse->differences[y] + left, 0, right - left);
}

/* Whether three of the four pixels from here differ, as noise seldom makes them. */
static int differs(const Glimpse *glimpse, int x, int y) {
    int count = 0;
    for (int i = 0; i < 4; i++)
        count += glimpse->differences[y + i / 2][x + i % 2] > glimpse->unnoticed;
    return count >= 3;
}

/* The next window of the image that has changed, with room for the rest of a head, and the place of
 * its first pixel. Returns 0 once there are no more. */
static int next_change(Glimpse *glimpse, const Pixels *image, Pixels *window, Point *corner) {
    int left = GLIMPSE, top = GLIMPSE, right = 0, bottom = 0, x = glimpse->next;
    for (; x + 1 < glimpse->columns && !(right && x + 2 - right > CHANGES_APART); x++)
        for (int y = 0; y + 1 < glimpse->rows; y++)
            if (differs(glimpse, x, y))
                left = MIN(left, x), top = MIN(top, y), right = x + 2, bottom = MAX(bottom, y + 2);
    glimpse->next = x;
    if (!right) return 0;
    const int room = 2 + MAX(right - left, bottom - top) / 8, gap = glimpse->gap;
    left = gap * MAX(left - room, 0), top = gap * MAX(top - room, 0);
    *window = *image, *corner = point(left, top);
    window->first = pixel_at(image, row_at(image, top), left);
    window->width = MIN(gap * (right + room), image->width) - left;
    window->height = MIN(gap * (bottom + room), image->height) - top;
    return 1;
}
