/* Look for an animal where it is expected, and weigh up each fit. If specimens may be in any pose,
 * the finder gives a second opinion on every fit. */

/* ---- An animal as a line from end to end: enough to tell it from the one beside it ---- */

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

/* ---- Detections ---- */

static const double SURE = 0.5;    /* the confidence from which a fit may be taken at its word */
static const double CLEAR = 0.9;   /* and from which it may turn a track head for tail */
static const double TURNED = 0.6;  /* radians to each side, for further starts */
static const double CURLED = 0.8;  /* and the length of another */
static const double FULL_SWAY = 4; /* the largest logit of a confidence that counts */
enum { MOST_AROUND = 3 };          /* detections that one track gives */

typedef struct Detection {
    nf_shape found;
    Body body;
    double real;    /* the logit that a specimen is there */
    double upright; /* the logit that its head is at the right end */
} Detection;

typedef struct Detector {
    nf_context *context;
    Build build;
    int asks_finder;
    const Point *previous; /* the shape that is followed, or NULL */
} Detector;

static int is_sure(const Detection *one) { return one->found.confidence >= SURE; }

static double sway_of(double confidence) { return clipped(logit_of(confidence), FULL_SWAY); }

/* Of two fits on one animal, the one with more is kept. */
static double merit_of(const Detection *one) {
    return sway_of(one->found.confidence) + MIN(one->upright, 0) + MIN(one->real, 0);
}

static Body body_of(const Detector *detector, const Point *shape) {
    return body_in(&detector->build, pose_of(detector->context->model, shape));
}

/* One shape, by its own figures. Its points are left in the fitter's `spare`. */
static Detection detection_of(const Detector *detector, const nf_shape *found) {
    Point *shape = detector->context->fitter.spare;
    to_points(found->points, detector->context->model->cascade.landmarks, shape);
    Detection one = {*found, body_of(detector, shape), sway_of(found->confidence), HUGE_VAL};
    if (detector->asks_finder && found->score >= 0) one.real = logit_of(found->score);
    return one;
}

/* Gives the frame in which the verifier looked at a body. */
static Frame look_at(const Detector *detector, const Pixels *image, Body body, float *outputs) {
    nf_context *context = detector->context;
    const Frame frame = framed(context->model, pose_for(&detector->build, body));
    look(&context->model->finder, image, AS_IT_IS, frame, 0, &context->finder, outputs);
    return frame;
}

/* A body, moved to where the finder's verifier would put it. */
static Body as_found(const Detector *detector, const Pixels *image, Body body) {
    float outputs[VERIFIER_OUTPUTS];
    const Frame seen = look_at(detector, image, body, outputs), frame = corrected(seen, outputs);
    return body_in(&detector->build, start_on(detector->context->model, frame));
}

/* The fit from a start. False if that is outside the frame or tiny, or `status` is bad. */
static int detect(const Detector *detector, const Pixels *image, Body start, Report *report,
                  Detection *one, nf_status *status) {
    const Finder *finder = &detector->context->model->finder;
    const Frame pose = pose_for(&detector->build, start);
    float outputs[VERIFIER_OUTPUTS];
    if (*status != NF_OK || !can_start(start.middle, pose.axis, image)) return 0;
    detector->context->fitter.memory.previous = detector->previous;
    fit_shape(&detector->context->fitter, image, pose, detector->asks_finder);
    if ((*status = report_fit(&detector->context->fitter, image, report)) != NF_OK) return 0;
    *one = detection_of(detector, &report->shape);
    if (!detector->asks_finder) return 1;
    look_at(detector, image, one->body, outputs);
    one->real = finder->verifier_weight * outputs[THERE] + finder->landmarks_weight * one->real;
    one->real += finder->bias, one->upright = outputs[UPRIGHT];
    return 1;
}

static int outranks(const Detection *one, const Detection *other, double longest) {
    const int fits = length(one->body.span) < longest;
    if (fits != (length(other->body.span) < longest)) return fits;
    return merit_of(one) > merit_of(other);
}

/* The fit from where an animal should be and, if that is in doubt, any that may be better. Gives
 * their number. `reports` and `out` have room for MOST_AROUND.
 *
 * One that is not under `longest` is the last resort. A curled or rearing animal looks much the
 * same from either end, so a fit that is the other way round counts only if it is clear. */
static int detect_around(const Detector *detector, const Pixels *image, Body expected,
                         double longest, Report *reports, Detection *out, nf_status *status) {
    Detection one;
    if (!detect(detector, image, expected, reports, out, status)) return 0;
    const int short_enough = length(out->body.span) < longest;
    if (!detector->asks_finder || (is_sure(out) && out->upright >= 0 && short_enough)) return 1;
    const Body starts[4] = {body_at(expected.middle, times(expected.span, polar(1, TURNED))),
                            body_at(expected.middle, times(expected.span, polar(1, -TURNED))),
                            body_at(expected.middle, scaled(expected.span, CURLED)),
                            as_found(detector, image, expected)};
    int best = 0, spare = 1;
    for (int i = 0; i < 4; i++)
        if (detect(detector, image, starts[i], reports + spare, &one, status) &&
            times(one.body.span, conjugate(expected.span)).x > 0 &&
            outranks(&one, out + best, longest))
            out[best = short_enough] = one, spare = 3 - spare;
    const Body turned = body_at(out[best].body.middle, scaled(out[best].body.span, -1));
    if (detect(detector, image, turned, reports + spare, &one, status) &&
        one.found.confidence >= CLEAR && one.upright > 0)
        out[++best] = one;
    return best + 1;
}
