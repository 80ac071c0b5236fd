/* Views of 8-bit images. Red and blue weigh alike, so RGB and BGR give the same grey. */

typedef struct Pixels {
    const uint8_t *first;
    int width, height;
    ptrdiff_t across, down; /* bytes to the next pixel */
    int colour;             /* bytes from red to green; 0 in a grey image */
} Pixels;

static Pixels grey_pixels(const uint8_t *first, int width, int height) {
    Pixels made = {first, width, height, 1, width, 0};
    return made;
}

static Pixels mirrored(Pixels image) {
    image.first += (image.width - 1) * image.across;
    image.across = -image.across;
    return image;
}

/* A quarter turn, which brings the top right corner to the top left. */
static Pixels turned(Pixels image) {
    Pixels made = {mirrored(image).first, image.height, image.width, image.down, -image.across, 0};
    made.colour = image.colour;
    return made;
}

/* The image's edges repeat outwards. */
INLINE const uint8_t *row_at(const Pixels *image, int64_t y) {
    return image->first + clamped(y, image->height - 1) * image->down;
}

INLINE const uint8_t *pixel_at(const Pixels *image, const uint8_t *row, int64_t x) {
    return row + clamped(x, image->width - 1) * image->across;
}

/* Four times a pixel's grey. */
INLINE int weighted(const uint8_t *pixel, int colour) {
    return pixel[0] + 2 * pixel[colour] + pixel[2 * colour];
}

INLINE uint8_t grey_of(const uint8_t *pixel, int colour) {
    return (uint8_t)((weighted(pixel, colour) + 2) >> 2);
}

/* Runs a statement in which `across` and `colour` are constants for the usual layouts, so that the
 * compiler can vectorise its loops. */
#define WITH_LAYOUT(image, statement)                                                              \
    do {                                                                                           \
        if ((image)->across == 1) {                                                                \
            const int across = 1, colour = 0;                                                      \
            statement;                                                                             \
        } else if ((image)->across == 3) {                                                         \
            const int across = 3, colour = 1;                                                      \
            statement;                                                                             \
        } else if ((image)->across == 4) {                                                         \
            const int across = 4, colour = 1;                                                      \
            statement;                                                                             \
        } else {                                                                                   \
            const int across = (int)(image)->across, colour = (image)->colour;                     \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

static int is_blank(const Pixels *image) {
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            if (memcmp(pixel_at(image, row_at(image, y), x), image->first, image->across)) return 0;
    return 1;
}
