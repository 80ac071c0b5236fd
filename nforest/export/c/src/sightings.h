/* Look for an animal where it is expected, and weigh up each fit. If the model's specimens roam,
 * its finder gives a second opinion on every fit. */

static const double SURE = 0.5;   /* the confidence from which a fit may be taken at its word */
static const double CLEAR = 0.9;  /* and from which it may turn a track head for tail */
static const double TURNED = 0.6; /* radians to each side, for further starts */
static const double CURLED = 0.8; /* and the length of another */
static const double FULL_SWAY = 4; /* the largest logit of a confidence that counts */
enum { MOST_AROUND = 3 };          /* sightings that one track gives */

typedef struct Sighting {
    nf_shape found;
    Body body;
    double real;    /* the logit that a specimen is there */
    double upright; /* the logit that its head is at the right end */
} Sighting;

typedef struct Sighter {
    nf_context *context;
    Build build;
    int asks_finder;
} Sighter;

static int is_sure(const Sighting *one) { return one->found.confidence >= SURE; }

static double sway_of(double confidence) { return clipped(logit_of(confidence), FULL_SWAY); }

/* Of two fits on one animal, the one with more is kept. */
static double merit_of(const Sighting *one) {
    return sway_of(one->found.confidence) + MIN(one->upright, 0) + MIN(one->real, 0);
}

static Body body_of(const Sighter *sighter, const Point *shape) {
    return body_in(&sighter->build, pose_of(sighter->context->model, shape));
}

/* One shape, by its own figures. Its points are left in the fitter's `spare`. */
static Sighting sighting_of(const Sighter *sighter, const nf_shape *found) {
    Point *shape = sighter->context->fitter.spare;
    to_points(found->points, sighter->context->model->cascade.landmarks, shape);
    Sighting one = {*found, body_of(sighter, shape), sway_of(found->confidence), HUGE_VAL};
    if (sighter->asks_finder && found->score >= 0) one.real = logit_of(found->score);
    return one;
}

/* Gives the frame in which the verifier looked at a body. */
static Frame look_at(const Sighter *sighter, const Pixels *image, Body body, float *outputs) {
    nf_context *context = sighter->context;
    const Frame frame = framed(&context->model->finder, pose_for(&sighter->build, body));
    look(&context->model->finder, image, frame, 0, &context->finder, outputs);
    return frame;
}

/* A body, moved to where the finder's verifier would put it. */
static Body as_found(const Sighter *sighter, const Pixels *image, Body body) {
    float outputs[VERIFIER_OUTPUTS];
    const Frame seen = look_at(sighter, image, body, outputs), frame = corrected(seen, outputs);
    return body_in(&sighter->build, start_on(&sighter->context->model->finder, frame));
}

/* The fit from a start. False if that is outside the frame or tiny, or `status` is bad. */
static int sight(const Sighter *sighter, const Pixels *image, Body start, Report *report,
                 Sighting *one, nf_status *status) {
    const Finder *finder = &sighter->context->model->finder;
    const Frame pose = pose_for(&sighter->build, start);
    float outputs[VERIFIER_OUTPUTS];
    if (*status != NF_OK || !can_start(start.middle, pose.axis, image)) return 0;
    fit_shape(&sighter->context->fitter, image, pose, sighter->asks_finder);
    if ((*status = report_fit(&sighter->context->fitter, image, report)) != NF_OK) return 0;
    *one = sighting_of(sighter, &report->shape);
    if (!sighter->asks_finder) return 1;
    look_at(sighter, image, one->body, outputs);
    one->real = finder->verifier_weight * outputs[THERE] + finder->landmarks_weight * one->real;
    one->real += finder->bias, one->upright = outputs[UPRIGHT];
    return 1;
}

static int outranks(const Sighting *one, const Sighting *other, double longest) {
    const int fits = length(one->body.span) < longest;
    if (fits != (length(other->body.span) < longest)) return fits;
    return merit_of(one) > merit_of(other);
}

/* The fit from where an animal should be and, if that is in doubt, any that may be better. Gives
 * their number. `reports` and `out` have room for MOST_AROUND.
 *
 * One that is not under `longest` is the last resort. A curled or rearing animal looks much the
 * same from either end, so a fit that is the other way round counts only if it is clear. */
static int sight_around(const Sighter *sighter, const Pixels *image, Body expected, double longest,
                        Report *reports, Sighting *out, nf_status *status) {
    Sighting one;
    if (!sight(sighter, image, expected, reports, out, status)) return 0;
    const int short_enough = length(out->body.span) < longest;
    if (!sighter->asks_finder || (is_sure(out) && out->upright >= 0 && short_enough)) return 1;
    const Body starts[4] = {body_at(expected.middle, times(expected.span, polar(1, TURNED))),
                            body_at(expected.middle, times(expected.span, polar(1, -TURNED))),
                            body_at(expected.middle, scaled(expected.span, CURLED)),
                            as_found(sighter, image, expected)};
    int best = 0, spare = 1;
    for (int i = 0; i < 4; i++)
        if (sight(sighter, image, starts[i], reports + spare, &one, status) &&
            times(one.body.span, conjugate(expected.span)).x > 0 &&
            outranks(&one, out + best, longest))
            out[best = short_enough] = one, spare = 3 - spare;
    const Body turned = body_at(out[best].body.middle, scaled(out[best].body.span, -1));
    if (sight(sighter, image, turned, reports + spare, &one, status) &&
        one.found.confidence >= CLEAR && one.upright > 0)
        out[++best] = one;
    return best + 1;
}
