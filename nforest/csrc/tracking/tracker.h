/* Follow shapes through a video: each frame starts where the last one's shapes were. */

enum { RETRIED = 3 };    /* frames for which a lost track is tried, if a finder looks for it too */
enum { IDLE_PARTS = 3 }; /* frames that a search takes while nothing is tracked or changes */
enum { WAIT = 5 };       /* frames from one look for a new face to the next */
enum { PAUSE = 3 };      /* and from one share of a search to the next while animals are tracked */
enum { MOST_PARTS = 10000 };
static const double UNSURE = 0.2;     /* the confidence under which a fit needs the finder's word */
static const double CLEAR_FIND = 0.8; /* the finder's score that starts a track with such a fit */
static const double LEASH = 0.25;     /* pixels that smoothing may move an animal's point */
static const double MOSTLY = 0.8;     /* of a frame: if more has changed, all is searched at once */

struct nf_tracker {
    Heap heap;
    nf_tracking options;
    nf_context context;
    Tracks tracks;
    int trusts_finder;    /* whether its score can make up for a fit's confidence */
    int keeps_identities; /* whether `identities` gives shapes to tracks: with a count, and for
                             animals */
    Identities identities;
    Report *blank; /* a lost track's shape, where there is a count */
    Specimens known;
    Glimpse glimpse;
    int64_t frames;
};

nf_tracking nf_default_tracking(const nf_model *model) {
    nf_tracking options = {NF_UNLESS_FOUND,          1, model && model->info.finds, 10,
                           nf_default_search(model), 0};
    return options;
}

static nf_status check_tracking(const nf_model *model, int capacity, const nf_tracking *options) {
    if (capacity < 1 || capacity > MOST_SHAPES) return NF_BAD_COUNT;
    if (options->count < 0 || options->count > capacity) return NF_BAD_COUNT;
    if (options->find && !model->info.finds) return NF_NO_FINDER;
    const double least = options->min_confidence;
    if (!(0 <= least && least <= 1) && least != NF_UNLESS_FOUND) return NF_BAD_OPTION;
    if (options->shares < 1 || options->shares > MOST_PARTS) return NF_BAD_OPTION;
    return check_search(&options->search, capacity);
}

/* A count, or a model of one animal in any pose, asks for a search whatever `find` is. */
static int searches(const nf_tracker *tracker) {
    const nf_model *model = tracker->context.model;
    const int implied = tracker->options.count || (model->any_pose && model->whole_photo);
    return (tracker->options.find || implied) && model->has_finder;
}

static void join_identities(nf_tracker *tracker) {
    nf_context *context = &tracker->context;
    const nf_model *model = context->model;
    const int landmarks = model->cascade.landmarks, count = tracker->options.count;
    Identities *identities = &tracker->identities;
    identities->tracks = &tracker->tracks, identities->detector.context = context;
    identities->detector.build = build_of(model->cascade.mean, landmarks, context->fitter.spare);
    identities->detector.asks_finder = model->any_pose && model->has_finder;
    identities->min_confidence = tracker->options.min_confidence;
    identities->most = count ? count : model->whole_photo;
    for (int i = 0; i < 3 * landmarks; i++) tracker->blank->values[i] = NAN; /* points and errors */
    tracker->blank->shape.score = -1;
}

nf_status nf_tracker_create(const nf_model *model, int capacity, const nf_tracking *options,
                            nf_tracker **tracker) {
    const nf_tracking chosen = options ? *options : nf_default_tracking(model);
    Heap heap = {NULL, 0};
    if (tracker) *tracker = NULL;
    nf_status status =
        model && tracker ? check_tracking(model, capacity, &chosen) : NF_NULL_POINTER;
    if (status != NF_OK) return status;
    nf_tracker *made = RESERVE(&heap, nf_tracker, 1);
    if (!made) return NF_NO_MEMORY;
    reserve_context(&heap, model, capacity, &made->context);
    reserve_tracks(&heap, model, capacity, &made->tracks);
    reserve_specimens(&heap, capacity, &made->known);
    made->options = chosen, made->blank = reserve_reports(&heap, model, 1);
    made->trusts_finder = chosen.min_confidence < 0;
    if (made->trusts_finder) made->options.min_confidence = UNSURE;
    made->keeps_identities = chosen.count || (model->any_pose && searches(made));
    if (made->keeps_identities) reserve_identities(&heap, model, capacity, &made->identities);
    if (heap.exhausted) {
        release(heap);
        return NF_NO_MEMORY;
    }
    made->heap = heap;
    if (made->keeps_identities) join_identities(made);
    *tracker = made;
    return NF_OK;
}

void nf_tracker_free(nf_tracker *tracker) {
    if (tracker) release(tracker->heap);
}

void nf_tracker_reset(nf_tracker *tracker) {
    if (!tracker) return;
    tracker->tracks.count = tracker->tracks.next_id = 0;
    tracker->frames = tracker->glimpse.rows = 0;
}

/* Whether a shape is confident and not yet seen. Its points are left in the fitter's `spare`. */
static int is_usable(nf_tracker *tracker, const nf_shape *found, double bar) {
    to_points(found->points, tracker->tracks.landmarks, tracker->context.fitter.spare);
    return found->confidence >= bar &&
           !overlaps_seen(&tracker->tracks, tracker->context.fitter.spare);
}

static nf_status follow(nf_tracker *tracker, const Pixels *image, Track *track) {
    nf_context *context = &tracker->context;
    const Frame pose = pose_of(context->model, track->shape);
    const Point middle = plus(pose.centre, track->velocity);
    const double least = tracker->options.min_confidence;
    if (!can_start(middle, pose.axis, image) || (searches(tracker) && track->missed >= RETRIED))
        return NF_OK;
    context->count = 0, context->fitter.memory.previous = last_seen(track);
    nf_status status = add_fit(context, image, frame_of(middle, pose.axis));
    track->velocity = point(0, 0);
    if (status != NF_OK ||
        !is_usable(tracker, context->shapes, track->missed ? MAX(least, 0.5) : least))
        return status;
    assign(context->model, context->shapes, track);
    if (!track->missed) track->velocity = minus(track->centre, pose.centre);
    return NF_OK;
}

/* Those that were seen last have the first claim on a specimen. */
static nf_status follow_all(nf_tracker *tracker, const Pixels *image) {
    Track *const first = tracker->tracks.rows, *const end = first + tracker->tracks.count;
    nf_status status = NF_OK;
    for (Track *track = first; track < end; track++) track->seen = 0;
    for (int missed = 0; missed <= REMEMBERED; missed++)
        for (Track *track = first; track < end && status == NF_OK; track++)
            if (track->missed == missed) status = follow(tracker, image, track);
    return status;
}

/* Give each new shape in the context's result to a lost track near it, or to a new one. */
static void adopt(nf_tracker *tracker) {
    const nf_context *context = &tracker->context;
    for (const nf_shape *found = context->shapes; found < context->shapes + context->count;
         found++) {
        if (!is_usable(tracker, found, 0)) continue;
        Track *track = lost_near(&tracker->tracks, context->fitter.spare);
        const double clear = track && track->missed < RETRIED ? 0 : CLEAR_FIND;
        const int is_vouched_for = tracker->trusts_finder && found->score >= clear;
        if (found->confidence < tracker->options.min_confidence && !is_vouched_for) continue;
        if (!track) track = new_track(&tracker->tracks);
        if (!track) return;
        assign(context->model, found, track);
    }
}

/* Find what is not tracked, in an image whose first pixel lies at `corner` of the frame. */
static nf_status find_others(nf_tracker *tracker, const Pixels *image, Point corner,
                             const nf_search *search, int part, int parts) {
    const Tracks *tracks = &tracker->tracks;
    tracker->known.count = 0;
    for (const Track *track = tracks->rows; track < tracks->rows + tracks->count; track++) {
        if (!track->seen) continue;
        Specimen one = specimen_of(tracker->context.model, track->shape, HUGE_VAL);
        one.frame.centre = minus(one.frame.centre, corner);
        append(&tracker->known, one);
    }
    return find_shapes(&tracker->context, image, image, search, part, parts, &tracker->known);
}

/* Whether to search the whole frame. Searching only what changed is quicker, but gives no shapes to
 * keep, as it may have cut a specimen in two. A failure shows again in the whole search. */
static int may_have_newcomer(nf_tracker *tracker, const Pixels *image) {
    const Finder *finder = &tracker->context.model->finder;
    const int shares = tracker->options.shares, wait = MIN(WAIT, shares);
    nf_search search = tracker->options.search;
    Pixels window;
    Point corner;
    if (tracker->frames % wait) return 0;
    if (!take_glimpse(&tracker->glimpse, image) || tracker->frames % (PAUSE * shares) < wait)
        return 1;
    for (int i = 0; i < tracker->tracks.count; i++)
        if (tracker->tracks.rows[i].seen) overlook(&tracker->glimpse, &tracker->tracks.rows[i]);
    if (!search.smallest)
        search.smallest = finest_step(finder, image, 0) * SPAN * MIN(finder->aspect, 1);
    while (next_change(&tracker->glimpse, image, &window, &corner)) {
        if ((double)window.width * window.height > MOSTLY * image->width * image->height) return 1;
        const nf_status status = find_others(tracker, &window, corner, &search, 0, 1);
        const int found = tracker->context.count;
        tracker->context.count = 0;
        if (status != NF_OK || found) return 1;
    }
    return 0;
}

static int has_changed(Glimpse *glimpse, const Pixels *image) {
    Pixels window;
    Point corner;
    return !take_glimpse(glimpse, image) || next_change(glimpse, image, &window, &corner);
}

/* A masked face or a profile is followed by finding it again, as its fits are unsure. */
static int misses_face(const nf_tracker *tracker) {
    for (int i = 0; tracker->trusts_finder && i < tracker->tracks.count; i++)
        if (!tracker->tracks.rows[i].seen && tracker->tracks.rows[i].missed < RETRIED) return 1;
    return 0;
}

/* This frame's share of the search: all of it if nothing is tracked and the frame changed. */
static nf_status search_share(nf_tracker *tracker, const Pixels *image) {
    const int seen = count_seen(&tracker->tracks);
    const int misses =
        tracker->keeps_identities ? misses_one(&tracker->identities) : misses_face(tracker);
    int parts = 1, pause = 1;
    if (seen < MAX(tracker->identities.most, 1))
        parts = has_changed(&tracker->glimpse, image) ? 1 : IDLE_PARTS;
    else if (tracker->keeps_identities) parts = tracker->options.shares, pause = PAUSE;
    else if (!may_have_newcomer(tracker, image) && !misses) return NF_OK;
    if (misses) parts = pause = 1;
    if (is_settled(&tracker->identities, seen) || tracker->frames % pause) return NF_OK;
    return find_others(tracker, image, point(0, 0), &tracker->options.search,
                       (int)(tracker->frames / pause % parts), parts);
}

/* Fills the context's result with shapes that may start tracks. */
static nf_status look_for_more(nf_tracker *tracker, const Pixels *image, const float *boxes,
                               int count) {
    nf_context *context = &tracker->context;
    context->count = 0;
    if (count) return add_boxes(context, image, boxes, count);
    if (searches(tracker)) return search_share(tracker, image);
    return context->model->whole_photo && !count_seen(&tracker->tracks)
               ? add_fit(context, image, start_in_photo(&context->fitter, image))
               : NF_OK;
}

static void steady_track(const nf_model *model, Point *scratch, Track *track) {
    const int count = model->cascade.landmarks;
    if (track->is_steady)
        smooth(track->shape, track->report->shape.error, count, scratch, track->steady);
    else memcpy(track->steady, track->shape, count * sizeof(Point));
    if (model->any_pose) rein_in(track->shape, count, LEASH, track->steady);
    track->is_steady = 1;
    to_coordinates(track->steady, count, track->report->values);
}

/* With a count, the tracks' rows are their ids. */
static void give_tracks(nf_tracker *tracker) {
    nf_context *context = &tracker->context;
    const Tracks *tracks = &tracker->tracks;
    context->count = 0;
    for (int row = 0; row < MAX(tracks->count, tracker->options.count); row++) {
        Track *track = &tracks->rows[row];
        if (row < tracks->count && track->seen) {
            if (tracker->options.smooth) steady_track(context->model, context->fitter.spare, track);
            context->shapes[context->count++] = track->report->shape;
        } else if (tracker->options.count) {
            context->shapes[context->count] = tracker->blank->shape;
            context->shapes[context->count++].id = row;
        }
    }
}

nf_status nf_track(nf_tracker *tracker, const nf_image *image, const float *boxes, int count,
                   nf_result *result) {
    nf_context *context = tracker ? &tracker->context : NULL;
    Pixels pixels;
    nf_status status = begin_call(context, image, result, &pixels);
    if (status == NF_OK) status = check_boxes(boxes, count, context->capacity, &pixels);
    if (status == NF_OK)
        status = tracker->keeps_identities ? follow_identities(&tracker->identities, &pixels)
                                           : follow_all(tracker, &pixels);
    if (status == NF_OK) status = look_for_more(tracker, &pixels, boxes, count);
    if (status == NF_OK) {
        if (tracker->keeps_identities) adopt_identities(&tracker->identities);
        else adopt(tracker);
        age_tracks(&tracker->tracks, tracker->identities.most);
        give_tracks(tracker);
        tracker->frames++;
    }
    return end_call(context, image, status, result);
}
