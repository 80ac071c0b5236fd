/* A few of a frame's pixels, to notice whether something may have come into the picture. */

enum { GLIMPSE = 32 }; /* pixels each way, or up to twice that */

typedef struct Glimpse {
    uint8_t values[4 * GLIMPSE * GLIMPSE];
    int rows, columns; /* with no rows, any frame counts as changed */
} Glimpse;

/* Compares an image with the glimpse of the last one, which it then replaces. */
static int has_changed(Glimpse *last, const Pixels *image) {
    const int down = MAX(1, image->height / GLIMPSE), across = MAX(1, image->width / GLIMPSE);
    int count = 0, darkest = 255, brightest = 0, changes = 0;
    Glimpse now = {{0}, (image->height - 1) / down + 1, (image->width - 1) / across + 1};
    for (int y = 0; y < image->height; y += down)
        for (int x = 0; x < image->width; x += across) {
            int value = now.values[count++] = *pixel_at(image, row_at(image, y), x);
            darkest = MIN(darkest, value), brightest = MAX(brightest, value);
        }
    for (int i = 0; i < count; i++)
        changes += abs(now.values[i] - last->values[i]) > 0.15 * (brightest - darkest);
    const int changed = now.rows != last->rows || now.columns != last->columns || changes > 2;
    *last = now;
    return changed;
}
