/* Steady a tracked shape without making it lag.
 *
 * A change is followed in full once it stands out from the noise, and averaged while it does not.
 * The pose rests on all the points, so it is filtered apart from them.
 */

static const double STILL = 0.06;      /* the share of a new fit that a still shape takes on */
static const double POSE_NOISE = 0.28; /* of a fit's expected error: how far its pose wanders */
static const double POINT_NOISE = 0.8; /* and how far a single point does */

static double share_of(double change, double noise) {
    double ratio = change < 1e6 * noise ? change / noise : 1e6,
           power = ratio * ratio * ratio * ratio;
    return STILL + (1 - STILL) * power / (1 + power);
}

/* Keep each point of `steady` within `leash` pixels of its place in `shape`. */
static void rein_in(const Point *shape, int count, double leash, Point *steady) {
    for (int i = 0; i < count; i++) {
        const Point lag = minus(steady[i], shape[i]);
        steady[i] = plus(shape[i], scaled(lag, leash / MAX(length(lag), leash)));
    }
}

/* Move `steady` towards `shape`, whose points have these expected errors. `posed` is scratch. */
static void smooth(const Point *shape, const float *error, int count, Point *posed, Point *steady) {
    const Point middle = centre_of(steady, count);
    double moved = 0, expected = 0;
    for (int i = 0; i < count; i++) posed[i] = minus(steady[i], middle);
    const Frame pose = fit_frame(posed, shape, count);
    for (int i = 0; i < count; i++) {
        posed[i] = placed(pose, posed[i]);
        moved += length(minus(posed[i], steady[i]));
        expected += error[i];
    }
    const double pose_share = share_of(moved, POSE_NOISE * expected);
    for (int i = 0; i < count; i++) {
        Point move = scaled(minus(posed[i], steady[i]), pose_share),
              change = minus(shape[i], posed[i]);
        double point_share = share_of(length(change), POINT_NOISE * error[i]);
        steady[i] = plus(plus(steady[i], move), scaled(change, MAX(point_share, 0.5 * pose_share)));
    }
}
