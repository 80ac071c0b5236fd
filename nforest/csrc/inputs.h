/* The door: images, boxes and starting shapes are checked here, once. */

enum { MOST_PIXELS = 500000000, MOST_SHAPES = 100000, MOST_COORDINATE = 10000000 };
enum {
    SMALL_BOX = 500000,
    BOX_OVER_IMAGE = 20
}; /* a larger box may be this many times the image */

const char *nf_message(nf_status status) {
    switch (status) {
    case NF_OK: return "no error";
    case NF_NO_MEMORY: return "there is not enough memory";
    case NF_NULL_POINTER: return "a pointer that must be given is NULL";
    case NF_NOT_A_MODEL: return "the data is not the model.bin of an export with format=c or web";
    case NF_OTHER_VERSION:
        return "the model is for another release of this code: export both again";
    case NF_DAMAGED_MODEL: return "the model's data is damaged or cut short: export it again";
    case NF_BAD_IMAGE: return "an image needs 1 to 4 channels, and 1 to 500,000,000 pixels";
    case NF_BAD_STRIDE:
        return "the image's stride is shorter than a row, or huge: give it in bytes";
    case NF_BAD_BOX:
        return "a box is not finite, is huge or inverted, or covers no more than a pixel: "
               "give left, top, right and bottom in pixels";
    case NF_BAD_START:
        return "a starting shape is not finite, is huge, or spans no more than a pixel: "
               "give every landmark a place in pixels";
    case NF_OUTSIDE_IMAGE: return "a box or a starting shape lies wholly outside the image";
    case NF_BAD_COUNT:
        return "the capacity must be from 1 to 100,000 shapes, and a count from 0 to the capacity";
    case NF_BAD_OPTION:
        return "an option is out of range: a probability is from 0 to 1, and nothing is negative";
    case NF_NOT_FINITE:
        return "the image has NaN or infinite pixels where it is read: replace them";
    case NF_NO_FINDER:
        return "this model has no finder: give boxes, or train it with finder.train=true";
    }
    return "the status is not one of nforest's";
}

static nf_status as_pixels(const nf_image *image, Pixels *out) {
    if (!image || !image->pixels) return NF_NULL_POINTER;
    if (image->width < 1 || image->height < 1 || image->width > MOST_PIXELS / image->height ||
        image->channels < 1 || image->channels > 4)
        return NF_BAD_IMAGE;
    const ptrdiff_t row = (ptrdiff_t)image->width * image->channels,
                    most = PTRDIFF_MAX / image->height;
    if ((-row < image->stride && image->stride < row) || image->stride < -most ||
        image->stride > most)
        return NF_BAD_STRIDE;
    Pixels made = {image->pixels, image->width,         image->height, image->channels,
                   image->stride, image->channels >= 3, NULL};
    *out = made;
    return NF_OK;
}

static int dwarfs(double side, const Pixels *image) {
    return side > SMALL_BOX && side > (double)BOX_OVER_IMAGE * MAX(image->width, image->height);
}

static nf_status check_box(const float *box, const Pixels *image) {
    const double left = box[0], top = box[1], right = box[2], bottom = box[3];
    for (int i = 0; i < 4; i++)
        if (!(fabs(box[i]) < MOST_COORDINATE)) return NF_BAD_BOX;
    if (right <= left || bottom <= top || (right - left) * (bottom - top) <= 1) return NF_BAD_BOX;
    if (dwarfs(MAX(right - left, bottom - top), image)) return NF_BAD_BOX;
    int inside =
        MIN(right, bottom) > -0.5 && left < image->width - 0.5 && top < image->height - 0.5;
    return inside ? NF_OK : NF_OUTSIDE_IMAGE;
}

static nf_status check_boxes(const float *boxes, int count, int capacity, const Pixels *image) {
    nf_status status = count < 0 || count > capacity ? NF_BAD_COUNT : NF_OK;
    if (count && !boxes) return NF_NULL_POINTER;
    for (int i = 0; status == NF_OK && i < count; i++) status = check_box(boxes + 4 * i, image);
    return status;
}

/* Only a shape's pose is kept. With more, a fit would inherit its errors, and drift. */
static nf_status as_start(const Cascade *cascade, const Point *shape, const Pixels *image,
                          Frame *out) {
    Point least, most;
    for (int i = 0; i < cascade->landmarks; i++)
        if (!(fabs(shape[i].x) < MOST_COORDINATE && fabs(shape[i].y) < MOST_COORDINATE))
            return NF_BAD_START;
    *out = fit_frame(cascade->mean, shape, cascade->landmarks);
    if (length(out->axis) <= 1 || dwarfs(length(out->axis), image)) return NF_BAD_START;
    corners_of(shape, cascade->landmarks, &least, &most);
    int inside = most.x >= 0 && most.y >= 0 && least.x < image->width && least.y < image->height;
    return inside ? NF_OK : NF_OUTSIDE_IMAGE;
}
