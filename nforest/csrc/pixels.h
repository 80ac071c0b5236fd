/* Views of images. Red and blue weigh alike, so RGB and BGR give the same grey. */

/* How the values of an image that is not in bytes are stored. Only Python passes such images. */
typedef struct Depth {
    int kind; /* 'u', 'i' or 'f' */
    int size; /* in bytes */
    int is_swapped;
    nf_status status; /* of the last conversion that failed */
} Depth;

typedef struct Pixels {
    const uint8_t *first;
    int width, height;
    ptrdiff_t across, down; /* bytes to the next pixel */
    ptrdiff_t colour;       /* bytes from red to green; 0 in a grey image */
    Depth *depth;           /* NULL for bytes */
} Pixels;

static Pixels grey_pixels(const uint8_t *first, int width, int height) {
    Pixels made = {first, width, height, 1, width, 0, NULL};
    return made;
}

static Pixels mirrored(Pixels image) {
    image.first += (image.width - 1) * image.across;
    image.across = -image.across;
    return image;
}

/* A quarter turn, which brings the top right corner to the top left. */
static Pixels turned(Pixels image) {
    Pixels made = mirrored(image);
    made.width = image.height, made.height = image.width;
    made.across = image.down, made.down = -image.across;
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
INLINE int weighted(const uint8_t *pixel, ptrdiff_t colour) {
    return pixel[0] + 2 * pixel[colour] + pixel[2 * colour];
}

INLINE uint8_t grey_of(const uint8_t *pixel, ptrdiff_t colour) {
    const uint8_t outer =
        (uint8_t)((pixel[0] + pixel[2 * colour]) >> 1); /* each step fits a byte */
    return (uint8_t)((outer + pixel[colour] + 1) >> 1);
}

/* Runs a statement in which `across` and `colour` are constants for the usual layouts, so that the
 * compiler can vectorise its loops. */
#define WITH_LAYOUT(image, statement)                                                              \
    do {                                                                                           \
        if ((image)->across == 1 && !(image)->colour) {                                            \
            const ptrdiff_t across = 1, colour = 0;                                                \
            statement;                                                                             \
        } else if ((image)->across == 3 && (image)->colour == 1) {                                 \
            const ptrdiff_t across = 3, colour = 1;                                                \
            statement;                                                                             \
        } else if ((image)->across == 4 && (image)->colour == 1) {                                 \
            const ptrdiff_t across = 4, colour = 1;                                                \
            statement;                                                                             \
        } else {                                                                                   \
            const ptrdiff_t across = (image)->across, colour = (image)->colour;                    \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

static int is_blank(const Pixels *image) {
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            if (memcmp(pixel_at(image, row_at(image, y), x), image->first, image->across)) return 0;
    return 1;
}

/* ---- Dim pictures ---- */

enum { DIM = 48 };        /* a picture whose greys span less is dim */
enum { LIT = 192 };       /* and is stretched to span about this much */
enum { FEATURELESS = 3 }; /* unless they span less than this */

/* A grey becomes gain * (grey - black). */
typedef struct Levels {
    int black, gain;
} Levels;

static const Levels AS_IT_IS = {0, 1};

static Levels levels_between(int black, int white) {
    const Levels made = {black, LIT / MAX(white - black, 1)};
    return FEATURELESS <= white - black && white - black < DIM ? made : AS_IT_IS;
}

static void apply_levels(Levels levels, uint8_t *greys, int count) {
    for (int i = 0; levels.gain > 1 && i < count; i++)
        greys[i] = (uint8_t)clamped(levels.gain * (greys[i] - levels.black), 255);
}
