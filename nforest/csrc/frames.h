/* Points as complex numbers, and similarity frames: image = centre + axis * local. */

typedef struct Point {
    double x, y;
} Point;

typedef struct Frame {
    Point centre, axis;
} Frame;

INLINE Point point(double x, double y) {
    Point made = {x, y};
    return made;
}

INLINE Point plus(Point a, Point b) { return point(a.x + b.x, a.y + b.y); }
INLINE Point minus(Point a, Point b) { return point(a.x - b.x, a.y - b.y); }
INLINE Point scaled(Point a, double gain) { return point(a.x * gain, a.y * gain); }
INLINE Point times(Point a, Point b) { return point(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE Point conjugate(Point a) { return point(a.x, -a.y); }
INLINE double squared(Point a) { return a.x * a.x + a.y * a.y; }
INLINE double length(Point a) { return sqrt(squared(a)); }
INLINE Point inverse(Point a) { return scaled(conjugate(a), 1 / squared(a)); }
INLINE Point polar(double size, double angle) {
    return scaled(point(cos(angle), sin(angle)), size);
}

INLINE Frame frame_of(Point centre, Point axis) {
    Frame made = {centre, axis};
    return made;
}

INLINE Point placed(Frame frame, Point local) {
    return plus(frame.centre, times(frame.axis, local));
}

static Point centre_of(const Point *shape, int count) {
    Point total = {0, 0};
    for (int i = 0; i < count; i++) total = plus(total, shape[i]);
    return point(total.x / count, total.y / count);
}

/* The frame in which `mean`, which is centred on zero, fits a shape best. A collapsed shape gets a
 * tiny axis, so that dividing is safe. */
static Frame fit_frame(const Point *mean, const Point *shape, int count) {
    Point centre = centre_of(shape, count), axis = {0, 0};
    double norm = 0;
    for (int i = 0; i < count; i++) {
        axis = plus(axis, times(minus(shape[i], centre), conjugate(mean[i])));
        norm += squared(mean[i]);
    }
    axis = scaled(axis, 1 / norm);
    if (length(axis) < 1e-7) axis.x += 1e-6;
    return frame_of(centre, axis);
}

/* A shape's frame, and its points in that frame. */
static Frame localise(const Point *mean, const Point *shape, int count, Point *local) {
    const Frame frame = fit_frame(mean, shape, count);
    const Point local_from_image = inverse(frame.axis);
    for (int i = 0; i < count; i++)
        local[i] = times(minus(shape[i], frame.centre), local_from_image);
    return frame;
}

static void to_points(const float *coordinates, int count, Point *out) {
    for (int i = 0; i < count; i++) out[i] = point(coordinates[2 * i], coordinates[2 * i + 1]);
}

static void to_coordinates(const Point *shape, int count, float *out) {
    for (int i = 0; i < count; i++)
        out[2 * i] = (float)shape[i].x, out[2 * i + 1] = (float)shape[i].y;
}

/* The top left and bottom right corners of a box that is tight round a shape. */
static void corners_of(const Point *shape, int count, Point *least, Point *most) {
    *least = *most = shape[0];
    for (int i = 1; i < count; i++) {
        *least = point(MIN(least->x, shape[i].x), MIN(least->y, shape[i].y));
        *most = point(MAX(most->x, shape[i].x), MAX(most->y, shape[i].y));
    }
}
