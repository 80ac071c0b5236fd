/* An animal as a line from end to end: enough to tell it from the one beside it. */

static const double SAME_BODY = 0.33; /* of its length and width: closer middles may be one */
static const double CROSSING = 0.5;   /* the sine from which two sure fits in one place are two */
static const double THINNEST = 0.2, THINNEST_UNSURE = 0.6; /* the least width, in lengths */
static const double REVERSAL = 0.5; /* lengths: what it counts to have turned head for tail */

typedef struct Body {
    Point middle, span; /* the span goes from one end to the other */
} Body;

/* Where the body lies in the mean shape: along its longest axis. */
typedef struct Build {
    Body body;
    double width; /* in lengths */
} Build;

static Body body_at(Point middle, Point span) {
    Body made = {middle, span};
    return made;
}

static Build build_of(const Point *mean, int count, Point *scratch) {
    Point twice = {0, 0}, least, most;
    for (int i = 0; i < count; i++) twice = plus(twice, times(mean[i], mean[i]));
    const double cosine = length(twice) > 0 ? clipped(twice.x / length(twice), 1) : 1;
    const Point along =
        point(sqrt((1 + cosine) / 2), (twice.y < 0 ? -1 : 1) * sqrt((1 - cosine) / 2));
    for (int i = 0; i < count; i++) scratch[i] = times(mean[i], conjugate(along));
    corners_of(scratch, count, &least, &most);
    const Point middle = scaled(plus(least, most), 0.5), sides = minus(most, least);
    Build made = {body_at(times(along, middle), scaled(along, sides.x)), sides.y / sides.x};
    return made;
}

static Body body_in(const Build *build, Frame pose) {
    return body_at(placed(pose, build->body.middle), times(pose.axis, build->body.span));
}

static Frame pose_for(const Build *build, Body body) {
    const Point axis = times(body.span, inverse(build->body.span));
    return frame_of(minus(body.middle, times(axis, build->body.middle)), axis);
}

/* In lengths, about how far a body's ends must move to lie on the other's. */
static double gap_between(Body body, Body other) {
    const double size = length(body.span), kept = length(minus(body.span, other.span));
    const double reversed = length(plus(body.span, other.span)) + REVERSAL * size;
    return (length(minus(body.middle, other.middle)) + MIN(kept, reversed) / 2) / size;
}

/* Whether two fits are on one animal. If both are `sure`, they may be close, or crossed. */
static int are_one(const Build *build, Body better, Body other, int sure) {
    const Point away = times(minus(other.middle, better.middle), inverse(better.span));
    const Point turn = times(other.span, inverse(better.span));
    const double width = MAX(build->width, sure ? THINNEST : THINNEST_UNSURE);
    const int close = fabs(away.x) < SAME_BODY && fabs(away.y) < SAME_BODY * width;
    return close && !(sure && fabs(turn.y) > CROSSING * length(turn));
}
