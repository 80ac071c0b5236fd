/* The specimens that a tracker remembers, and which of them a new shape belongs to. */

static const double SAME_TRACK = 0.4; /* shapes whose boxes overlap by more are one specimen */
enum { REMEMBERED = 60 };             /* frames for which a lost track can get its id back */

typedef struct Track {
    int id, missed;
    int seen;      /* in this frame */
    int is_steady; /* whether `steady` holds the last frame's smoothed shape */
    Point *shape, *steady, velocity;
    Point centre, least, most; /* of the shape, and the corners of its box */
    double strength;           /* the recent logit of its specimen being real */
    double length;             /* its body's usual length, in pixels */
    int crowded;               /* whether another is close by */
    Report *report;
} Track;

/* The first `count` are in use, oldest first. The others only keep their memory. */
typedef struct Tracks {
    Track *rows;
    int count, room, landmarks, next_id;
} Tracks;

static void reserve_tracks(Heap *heap, const nf_model *model, int room, Tracks *tracks) {
    const size_t landmarks = tracks->landmarks = model->cascade.landmarks;
    Report *reports = reserve_reports(heap, model, room);
    tracks->rows = RESERVE(heap, Track, tracks->room = room);
    Point *points = RESERVE(heap, Point, (uint64_t)room * 2 * landmarks);
    for (int i = 0; points && i < room; i++, points += 2 * landmarks) {
        tracks->rows[i].shape = points, tracks->rows[i].steady = points + landmarks;
        tracks->rows[i].report = &reports[i];
    }
}

static void forget(Tracks *tracks, int row) {
    Track gone = tracks->rows[row];
    for (tracks->count--; row < tracks->count; row++) tracks->rows[row] = tracks->rows[row + 1];
    tracks->rows[row] = gone;
}

static double area_between(Point least, Point most) {
    return MAX(most.x - least.x, 0) * MAX(most.y - least.y, 0);
}

static int overlaps_seen(const Tracks *tracks, const Point *shape) {
    Point least, most;
    corners_of(shape, tracks->landmarks, &least, &most);
    for (const Track *track = tracks->rows; track < tracks->rows + tracks->count; track++) {
        if (!track->seen) continue;
        const Point first = track->least, last = track->most;
        double shared = area_between(point(MAX(least.x, first.x), MAX(least.y, first.y)),
                                     point(MIN(most.x, last.x), MIN(most.y, last.y)));
        double either = area_between(least, most) + area_between(first, last) - shared;
        if (shared > SAME_TRACK * either) return 1;
    }
    return 0;
}

/* The nearest lost track within the shape's width, or NULL. */
static Track *lost_near(const Tracks *tracks, const Point *shape) {
    Point least, most, centre = centre_of(shape, tracks->landmarks);
    Track *nearest = NULL;
    corners_of(shape, tracks->landmarks, &least, &most);
    double reach = most.x - least.x;
    for (Track *track = tracks->rows; track < tracks->rows + tracks->count; track++) {
        double distance = length(minus(track->centre, centre));
        if (!track->seen && distance < reach) nearest = track, reach = distance;
    }
    return nearest;
}

/* Where there is no room, the track that is lost longest gives way. NULL if none is lost. */
static Track *new_track(Tracks *tracks) {
    int stalest = -1;
    for (int i = 0; tracks->count == tracks->room && i < tracks->count; i++)
        if (!tracks->rows[i].seen &&
            (stalest < 0 || tracks->rows[i].missed > tracks->rows[stalest].missed))
            stalest = i;
    if (stalest >= 0) forget(tracks, stalest);
    if (tracks->count == tracks->room) return NULL;
    Track *track = &tracks->rows[tracks->count++];
    track->id = tracks->next_id;
    tracks->next_id = tracks->next_id < INT_MAX ? tracks->next_id + 1 : 0;
    track->missed = track->crowded = track->is_steady = 0;
    track->velocity = point(0, 0), track->length = 0;
    return track;
}

static void assign(const nf_model *model, const nf_shape *found, Track *track) {
    to_points(found->points, model->cascade.landmarks, track->shape);
    track->centre = centre_of(track->shape, model->cascade.landmarks);
    corners_of(track->shape, model->cascade.landmarks, &track->least, &track->most);
    memcpy(track->report->values, found->points, report_length(model) * sizeof(float));
    track->report->shape.confidence = found->confidence;
    track->report->shape.score = -1, track->report->shape.id = track->id;
    track->seen = 1;
}

/* A track's shape, if it is from the last frame. */
static const Point *last_seen(const Track *track) { return track->missed ? NULL : track->shape; }

/* Whether a pose is in the frame, and large enough to fit. */
static int can_start(Point centre, Point axis, const Pixels *image) {
    return 0 <= centre.x && centre.x < image->width - 1 && 0 <= centre.y &&
           centre.y < image->height - 1 && length(axis) > 8;
}

static int count_seen(const Tracks *tracks) {
    int seen = 0;
    for (int i = 0; i < tracks->count; i++) seen += tracks->rows[i].seen;
    return seen;
}

/* End a frame. Unless they are kept `for_ever`, tracks that are long lost are forgotten. */
static void age_tracks(Tracks *tracks, int for_ever) {
    for (int i = tracks->count - 1; i >= 0; i--) {
        Track *track = &tracks->rows[i];
        track->missed = track->seen ? 0 : MIN(track->missed, INT_MAX - 2) + 1;
        if (track->missed) track->is_steady = 0;
        if (!for_ever && track->missed > REMEMBERED) forget(tracks, i);
    }
}
