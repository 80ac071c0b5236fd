/* Tracks of animals that touch, cross and hide.
 *
 * A fit may slide onto a neighbour, so no track owns the fit that it started. Each frame's fits are
 * pooled, each animal's best is kept, and they go to the tracks that expected them most.
 */

enum { SOUGHT = 30 }; /* frames for which a lost track is fitted where it should be by now */
static const double COASTING = 0.95; /* the share of its speed that it keeps, frame by frame */
static const double ABSENCE = 0.1;   /* lengths: added to a lost track's gaps */
static const double FAST = 0.1;      /* lengths a frame, from which an animal may outrun its fit */
static const double CROWD = 1.2;     /* lengths: an animal is crowded if another is this close */
static const double STRETCH = 1.2;   /* and a fit is then in doubt if it is this much too long */
/* The share of one frame in a track's velocity and in its usual length: alone, and crowded */
static const double STEERING[2] = {0.5, 0.15}, LENGTHENING[2] = {0.05, 0.01};
/* Logits of a specimen being real */
static const double STAYING = -4; /* from which an animal that was there a frame ago still is */
static const double FADING = -7;  /* or one that has been unclear for a while */
static const double ARRIVING = 2; /* from which an unsure fit counts where none was expected */
static const double STRONGEST = 6, OUSTING = 4; /* the most that counts; the lead that takes over */
static const double MEMORY = 0.9;               /* of a track's strength, frame by frame */

typedef struct Identities {
    Tracks *tracks;
    Detector detector;
    double min_confidence;
    int most; /* 0 for any number */
    Detection *pool;
    Report *reports; /* MOST_AROUND for each track */
    int count;       /* of the pool */
} Identities;

static void reserve_identities(Heap *heap, const nf_model *model, int room,
                               Identities *identities) {
    identities->pool = RESERVE(heap, Detection, MOST_AROUND * room);
    identities->reports = reserve_reports(heap, model, MOST_AROUND * room);
}

static Body expected_body(const Identities *identities, const Track *track) {
    const Body last = body_of(&identities->detector, track->shape);
    const double frames = (1 - exp(log(COASTING) * (track->missed + 1))) / (1 - COASTING);
    return body_at(plus(last.middle, scaled(track->velocity, frames)),
                   scaled(last.span, track->crowded ? track->length / length(last.span) : 1));
}

/* Beside another animal, a fit may take one's head and the other's tail, and be dragged. */
static int is_crowded(const Identities *identities, const Track *track) {
    const Tracks *tracks = identities->tracks;
    if (!identities->detector.asks_finder || track->missed >= SOUGHT) return 0;
    const Point middle = expected_body(identities, track).middle;
    for (const Track *other = tracks->rows; other < tracks->rows + tracks->count; other++)
        if (other != track && other->missed < SOUGHT &&
            length(minus(expected_body(identities, other).middle, middle)) < CROWD * track->length)
            return 1;
    return 0;
}

/* A hard pose has a low confidence, but the finder can tell that the animal is there. */
static int reaches(const Identities *identities, const Detection *one, double bar,
                   double confidence) {
    return one->found.confidence >= confidence ||
           (identities->detector.asks_finder && one->real >= bar);
}

/* A poor fit on a slow animal is a hard pose. A fast one has more likely outrun it. */
static nf_status add_detections(Identities *identities, const Pixels *image, const Track *track) {
    const int strict = track->missed || length(track->velocity) > FAST * track->length;
    const double least = MAX(identities->min_confidence, strict ? SURE : 0);
    Report *reports = identities->reports + MOST_AROUND * (track - identities->tracks->rows);
    Detection fits[MOST_AROUND];
    nf_status status = NF_OK;
    identities->detector.previous = last_seen(track);
    const int count =
        detect_around(&identities->detector, image, expected_body(identities, track),
                      track->crowded ? STRETCH * track->length : HUGE_VAL, reports, fits, &status);
    for (int i = 0; i < count; i++)
        if (reaches(identities, &fits[i],
                    track->missed                ? 0
                    : strict                     ? ARRIVING
                    : track->strength > ARRIVING ? STAYING
                                                 : FADING,
                    least))
            identities->pool[identities->count++] = fits[i];
    return status;
}

static void drop_detection(Identities *identities, int row) {
    for (identities->count--; row < identities->count; row++)
        identities->pool[row] = identities->pool[row + 1];
}

static int is_on(const Identities *identities, Body body, double confidence, const Detection *one) {
    const int sure = MIN(confidence, one->found.confidence) >= SURE;
    return are_one(&identities->detector.build, body, one->body, sure);
}

/* Best first, without those on the animal of a better one, or of a track that is seen. */
static void thin_pool(Identities *identities) {
    Detection *pool = identities->pool;
    const Tracks *tracks = identities->tracks;
    for (int i = 1; i < identities->count; i++)
        for (int j = i; j > 0 && merit_of(&pool[j - 1]) < merit_of(&pool[j]); j--) {
            const Detection moved = pool[j];
            pool[j] = pool[j - 1], pool[j - 1] = moved;
        }
    for (int i = 0; i < identities->count; i++) {
        int same = 0;
        for (const Track *track = tracks->rows; track < tracks->rows + tracks->count; track++)
            same |= track->seen && is_on(identities, body_of(&identities->detector, track->shape),
                                         track->report->shape.confidence, &pool[i]);
        for (int j = 0; j < i; j++)
            same |= is_on(identities, pool[j].body, pool[j].found.confidence, &pool[i]);
        if (same) drop_detection(identities, i--);
    }
}

static void carry_on(Identities *identities, Track *track, const Detection *one) {
    const Point shift =
        minus(one->body.middle, body_of(&identities->detector, track->shape).middle);
    const Point moved = scaled(shift, 1.0 / (track->missed + 1));
    const Point swerve = scaled(minus(moved, track->velocity), STEERING[track->crowded]);
    track->velocity = plus(track->velocity, swerve);
    if (is_sure(one))
        track->length += LENGTHENING[track->crowded] * (length(one->body.span) - track->length);
    track->strength += (1 - MEMORY) * (MIN(one->real, STRONGEST) - track->strength);
    assign(identities->detector.context->model, &one->found, track);
}

static void restart(Identities *identities, Track *track, const Detection *one) {
    track->velocity = point(0, 0), track->strength = MIN(one->real, STRONGEST);
    track->is_steady = 0;
    if (!track->length) track->length = length(one->body.span);
    assign(identities->detector.context->model, &one->found, track);
}

/* Which free tracks may take a detection. Near is within a length, or more after coasting far. */
typedef enum Claim { NEARBY, JUST_LOST, ANY_LOST } Claim;

/* The least gap from a free track to a detection that it may claim, which is put in `row`. */
static double nearest_detection(const Identities *identities, const Track *track, Claim claim,
                                int *row) {
    double least = HUGE_VAL;
    if (track->seen || (claim == JUST_LOST && track->missed)) return least;
    const Body last = body_of(&identities->detector, track->shape);
    const Body expected = expected_body(identities, track);
    const double reach = length(last.span) + length(minus(expected.middle, last.middle)) / 2;
    for (int i = 0; i < identities->count; i++) {
        const Body body = identities->pool[i].body;
        const double away = MIN(length(minus(body.middle, last.middle)),
                                length(minus(body.middle, expected.middle)));
        const double gap = gap_between(expected, body) + (track->missed ? ABSENCE : 0);
        if (gap < least && (claim != NEARBY || away <= reach)) least = gap, *row = i;
    }
    return least;
}

/* Pair detections with free tracks, the closest first. The others stay in the pool. */
static void share_out(Identities *identities, Claim claim) {
    const Tracks *tracks = identities->tracks;
    while (identities->count) {
        Track *best = NULL;
        double least = HUGE_VAL;
        int chosen = 0, row = 0;
        for (Track *track = tracks->rows; track < tracks->rows + tracks->count; track++) {
            const double gap = nearest_detection(identities, track, claim, &row);
            if (gap < least) least = gap, best = track, chosen = row;
        }
        if (!best) return;
        if (claim == NEARBY) carry_on(identities, best, &identities->pool[chosen]);
        else restart(identities, best, &identities->pool[chosen]);
        drop_detection(identities, chosen);
    }
}

static nf_status follow_identities(Identities *identities, const Pixels *image) {
    const Tracks *tracks = identities->tracks;
    nf_status status = NF_OK;
    identities->count = 0;
    for (Track *track = tracks->rows; track < tracks->rows + tracks->count; track++) {
        track->seen = 0, track->crowded = is_crowded(identities, track);
        if (status == NF_OK && track->missed < SOUGHT)
            status = add_detections(identities, image, track);
    }
    if (status != NF_OK) return status;
    thin_pool(identities);
    share_out(identities, NEARBY);
    return NF_OK;
}

static void keep_reaching(Identities *identities, double bar) {
    for (int i = identities->count - 1; i >= 0; i--)
        if (!reaches(identities, &identities->pool[i], bar, identities->min_confidence))
            drop_detection(identities, i);
}

static Track *weakest_track(const Tracks *tracks) {
    Track *weakest = tracks->rows;
    for (Track *track = tracks->rows; track < tracks->rows + tracks->count; track++)
        if (track->strength < weakest->strength) weakest = track;
    return weakest;
}

/* Give the shapes in the context's result to lost tracks, to new ones, or in place of weak ones. */
static void adopt_identities(Identities *identities) {
    const nf_context *context = identities->detector.context;
    Tracks *tracks = identities->tracks;
    for (identities->count = 0; identities->count < context->count; identities->count++)
        identities->pool[identities->count] =
            detection_of(&identities->detector, &context->shapes[identities->count]);
    keep_reaching(identities, 0);
    thin_pool(identities);
    share_out(identities, NEARBY);
    keep_reaching(identities, ARRIVING);
    if (identities->most) share_out(identities, JUST_LOST);
    while (identities->count && (!identities->most || tracks->count < identities->most)) {
        Track *track = new_track(tracks);
        if (!track) return;
        restart(identities, track, identities->pool);
        drop_detection(identities, 0);
    }
    share_out(identities, ANY_LOST);
    for (const Detection *one = identities->pool; one < identities->pool + identities->count;
         one++) {
        Track *weakest = weakest_track(tracks);
        if (MIN(one->real, STRONGEST) > weakest->strength + OUSTING)
            restart(identities, weakest, one);
    }
}

/* Whether all of this frame should be searched, for one that was lately lost. */
static int misses_one(const Identities *identities) {
    const Tracks *tracks = identities->tracks;
    for (const Track *track = tracks->rows; track < tracks->rows + tracks->count; track++)
        if (!track->seen && track->missed < (identities->most ? SOUGHT : 1)) return 1;
    return 0;
}

/* Whether no search could change anything. */
static int is_settled(const Identities *identities, int seen) {
    return identities->most && seen == identities->most &&
           weakest_track(identities->tracks)->strength + OUSTING >= STRONGEST;
}
