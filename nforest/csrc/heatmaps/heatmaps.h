/* A heat-map model: find the animal, crop it, look at the crop twice, and count the votes. */

enum { LARGEST_CROP = 1024, SCALES = 4, MEDIAN_STEPS = 8 };
/* In a crop's pixels: the deviation within which votes back each other, and within which a vote is
 * near the last frame's point. It then counts STEADINESS more. */
static const double VOTE_AGREEMENT = 5, STRIDE = 12, STEADINESS = 4;
static const double CONFIDENT = 0.3; /* of the best likelihood: a point that is trusted */
static const double SETTLED = 0.1;   /* a crop that moves, turns or grows by less is right enough */
static const double OVERLAP = 0.3;   /* of the crops that scan a photo */
static const double ALIKE_SCALES = 0.1; /* those that differ by less need only one look */
static const double SHRUNK = 4;         /* the most times that an animal is smaller in its photo */
static const double SCANNED = 2e8;      /* the most pixels of crops that a labelled photo fills */
static const double SUREST_LOGIT = 12;

typedef struct HeatMaps {
    int landmarks, width, height, turns, relative, link_count;
    const Point *mean;
    const int32_t *mirror; /* NULL unless the second look is at the mirror image */
    double zoom, usual;
    double size;        /* of a box in pixels, if the camera fixes it; otherwise 0 */
    Point photo;        /* the labelled photos' width and height, for which that holds */
    const float *lines; /* the slope and intercept that calibrate visibility, and likelihood */
    const Link *links;
    MapNetwork net;
} HeatMaps;

typedef struct HeatMemory {
    MapMemory net;
    uint8_t *crop;
    Vote *votes; /* for each landmark, those of the first look and then those of the second */
    double *presence, *likelihood, *weights, *support;
    Point *expected; /* a shape */
} HeatMemory;

static void read_heatmaps(Reader *reader, const Point *mean, int count, double zoom,
                          HeatMaps *maps) {
    maps->mean = mean, maps->landmarks = count, maps->zoom = zoom;
    maps->width = read_int(reader, 2 * COARSEST, LARGEST_CROP);
    maps->height = read_int(reader, 2 * COARSEST, LARGEST_CROP);
    require(reader, maps->width % COARSEST == 0 && maps->height % COARSEST == 0);
    maps->turns = read_int(reader, 0, 1);
    maps->relative = read_int(reader, 0, 1);
    if (read_int(reader, 0, 1)) maps->mirror = read_ints(reader, count, 2, 0, count - 1);
    maps->size = read_real(reader, 0, LARGEST);
    maps->photo.x = read_real(reader, 1, LARGEST);
    maps->photo.y = read_real(reader, 1, LARGEST);
    const double filled = maps->photo.x * maps->photo.y * zoom * zoom;
    require(reader, maps->size == 0 || filled <= SCANNED * maps->size * maps->size);
    maps->usual = read_real(reader, DBL_MIN, LARGEST);
    maps->link_count = read_int(reader, 0, count);
    maps->links = read_links(reader, maps->link_count, count);
    maps->lines = read_floats(reader, 4);
    read_map_network(reader, count, maps->width, maps->height, &maps->net);
}

static void reserve_heatmaps(Heap *heap, const HeatMaps *maps, HeatMemory *memory) {
    reserve_map_network(heap, &maps->net, &memory->net);
    memory->crop = RESERVE(heap, uint8_t, maps->width * maps->height);
    memory->votes = RESERVE(heap, Vote, maps->landmarks * POOLED);
    memory->presence = RESERVE(heap, double, 2 * maps->landmarks);
    memory->likelihood = RESERVE(heap, double, maps->landmarks);
    memory->weights = RESERVE(heap, double, maps->landmarks);
    memory->support = RESERVE(heap, double, maps->link_count *POOLED);
    memory->expected = RESERVE(heap, Point, maps->landmarks);
}

/* ---- Crops ---- */

/* With a fixed size: what a crop's pixel may be in a photo that was cropped, or resized, or both.
 * Returns how many of `steps` it filled. */
static int steps_in(const HeatMaps *maps, const Pixels *image, double steps[SCALES]) {
    const double wide = image->width / maps->photo.x, high = image->height / maps->photo.y;
    const double both = sqrt(wide * high);
    const double scales[SCALES] = {maps->relative ? both : 1, 1, MAX(wide, high), MIN(wide, high)};
    int count = 0;
    for (int i = 0; i < SCALES; i++) {
        int is_new = scales[i] >= both / SHRUNK;
        for (int j = 0; j < count; j++) is_new &= fabs(log(scales[i] / steps[j])) > ALIKE_SCALES;
        if (is_new) steps[count++] = scales[i];
    }
    for (int i = 0; i < count; i++) steps[i] = MAX(steps[i] * maps->size, 1) / maps->zoom;
    return count;
}

/* Along one axis, the nearest centre at which a crop stays in the photo, or else covers it. */
static double kept_inside(double centre, double span, int end) {
    return (end - 1) / 2.0 + clipped(centre - (end - 1) / 2.0, MAX(end - span, 0) / 2);
}

static Point middle_of(const Point *points, int count) {
    Point least, most;
    corners_of(points, count, &least, &most);
    return scaled(plus(least, most), 0.5);
}

/* Give no weight to points that lie `reach` from the others. Returns the largest that is left. */
static double drop_strays(const Point *shape, int count, double reach, double *weights) {
    double least = HUGE_VAL, best = 0;
    Point core = shape[0];
    for (int i = 0; i < count; i++) {
        double total = 0;
        for (int j = 0; j < count; j++) total += length(minus(shape[i], shape[j])) * weights[j];
        if (total < least) least = total, core = shape[i];
    }
    for (int i = 0; i < count; i++) {
        weights[i] *= length(minus(shape[i], core)) < reach;
        best = MAX(best, weights[i]);
    }
    return best;
}

INLINE double trust_in(double weight, double best) {
    return weight / (best + 1e-30) * (weight / (best + 1e-30)) + 1e-4;
}

/* Puts the mean shape, as `expected`, on the points of a shape that was seen at `step` and that
 * `likelihood` trusts. Those points keep their own places there. Returns the mean shape's axis. */
static Point expect_points(const HeatMaps *maps, const Point *shape, double step,
                           const HeatMemory *memory) {
    const int count = maps->landmarks;
    double *weights = memory->weights;
    memcpy(weights, memory->likelihood, count * sizeof(double));
    const double best = drop_strays(shape, count, MAX(maps->width, maps->height) * step, weights);
    Point centre = {0, 0}, usual = {0, 0}, turn = {0, 0};
    double total = 0, own_square = 0, mean_square = 0, along = 0;
    for (int i = 0; i < count; i++) {
        const double share = trust_in(weights[i], best);
        centre = plus(centre, scaled(shape[i], share));
        usual = plus(usual, scaled(maps->mean[i], share)), total += share;
    }
    centre = scaled(centre, 1 / total), usual = scaled(usual, 1 / total);
    for (int i = 0; i < count; i++) {
        const double share = trust_in(weights[i], best);
        const Point own = minus(shape[i], centre), mean = minus(maps->mean[i], usual);
        own_square += share * squared(own), mean_square += share * squared(mean);
        turn = plus(turn, scaled(times(own, conjugate(mean)), share));
        along += share * own.x * mean.x;
    }
    const double seen = sqrt(own_square / (mean_square + 1e-12)), about = step * maps->zoom;
    const double size = MIN(MAX(seen, 0.6 * about), 1.6 * about);
    turn = maps->turns && length(turn) > 0 ? scaled(turn, 1 / length(turn)) : point(1, 0);
    const Frame pose = frame_of(centre, scaled(turn, maps->size > 0 ? about : size));
    for (int i = 0; i < count; i++) {
        Point mean = minus(maps->mean[i], usual);
        if (maps->mirror && !maps->turns && along < 0) mean.x = -mean.x;
        memory->expected[i] = weights[i] >= CONFIDENT * best ? shape[i] : placed(pose, mean);
    }
    return pose.axis;
}

/* The crop that holds a shape's trusted points and has room for the others: its centre and pixel.
 */
static Frame crop_for(const HeatMaps *maps, const Pixels *image, const Point *shape, double step,
                      const HeatMemory *memory) {
    const Point axis = expect_points(maps, shape, step, memory);
    const Point turn = scaled(axis, 1 / length(axis));
    const double pixel = length(axis) / maps->zoom;
    for (int i = 0; i < maps->landmarks; i++)
        memory->expected[i] = times(memory->expected[i], conjugate(turn));
    Point centre = times(turn, middle_of(memory->expected, maps->landmarks));
    if (maps->size > 0)
        centre = point(kept_inside(centre.x, pixel * maps->width, image->width),
                       kept_inside(centre.y, pixel * maps->height, image->height));
    return frame_of(centre, scaled(turn, pixel));
}

/* ---- Votes ---- */

/* Fills the votes and the presence of one of the two looks, in the photo's pixels. */
static void look_at_crop(const HeatMaps *maps, const Pixels *image, Frame crop, int second,
                         const HeatMemory *memory) {
    const Point half = point((maps->width - 1) / 2.0, (maps->height - 1) / 2.0);
    const Frame grid = frame_of(minus(crop.centre, times(crop.axis, half)), crop.axis);
    const int is_mirrored = second && maps->mirror;
    Pixels seen = resample(image, grid, maps->width, maps->height, memory->crop);
    if (is_mirrored) seen = mirrored(seen);
    make_maps(&maps->net, &seen, &memory->net);
    for (int i = 0; i < maps->landmarks; i++) {
        Vote *votes = memory->votes + i * POOLED + second * VOTES;
        memory->presence[2 * i + second] =
            count_votes(&maps->net, &memory->net, is_mirrored ? maps->mirror[i] : i, votes);
        for (Vote *vote = votes; vote < votes + VOTES; vote++) {
            if (is_mirrored) vote->place.x = maps->width - 1 - vote->place.x;
            vote->place = placed(grid, vote->place);
        }
    }
}

INLINE double bell(Point gap, double deviation) {
    const double power = -0.5 * squared(gap) / (deviation * deviation);
    return power > -30 ? exp(power) : 0;
}

/* From the best-backed vote, Weiszfeld's steps go towards the votes' geometric median. */
static Point median_vote(const Vote *votes, int count, double step, const Point *previous) {
    double weights[POOLED], backing[POOLED];
    int best = 0;
    for (int i = 0; i < count; i++) {
        const double steady = previous ? bell(minus(votes[i].place, *previous), STRIDE * step) : 0;
        backing[i] = weights[i] = votes[i].share * (1 + STEADINESS * steady);
        for (int j = 0; j < i; j++) {
            const double agreement =
                bell(minus(votes[i].place, votes[j].place), VOTE_AGREEMENT * step);
            backing[i] += agreement * weights[j], backing[j] += agreement * weights[i];
        }
    }
    for (int i = 1; i < count; i++)
        if (backing[i] > backing[best]) best = i;
    Point place = votes[best].place;
    for (int turn = 0; turn < MEDIAN_STEPS; turn++) {
        Point sum = {0, 0};
        double total = 0;
        for (int i = 0; i < count; i++) {
            const double pull =
                weights[i] / sqrt(squared(minus(votes[i].place, place)) + step * step);
            sum = plus(sum, scaled(votes[i].place, pull)), total += pull;
        }
        place = scaled(sum, 1 / total);
    }
    return place;
}

static double presence_of(const HeatMemory *memory, int landmark, int looks) {
    const double *own = memory->presence + 2 * landmark;
    return clipped((own[0] + own[looks - 1]) / 2, SUREST_LOGIT);
}

/* Each landmark's place after one look or two, and in `likelihood` the chance that it
 * shows there. Returns the sum of those. */
static double find_peaks(const HeatMaps *maps, int looks, double step, const Point *previous,
                         const HeatMemory *memory, Point *shape) {
    double total = 0;
    for (int i = 0; i < maps->landmarks; i++) {
        const Vote *votes = memory->votes + i * POOLED;
        shape[i] = median_vote(votes, looks * VOTES, step, previous ? previous + i : NULL);
        double share = 1e-30;
        for (const Vote *vote = votes; vote < votes + looks * VOTES; vote++)
            share +=
                bell(minus(vote->place, shape[i]), VOTE_AGREEMENT * step) * vote->share / looks;
        total += memory->likelihood[i] = share / (1 + exp(-presence_of(memory, i, looks)));
    }
    return total;
}

/* As a confidence head's, and then each landmark's logit of likelihood. */
static void score_peaks(const HeatMaps *maps, const Point *shape, double step, double total,
                        const HeatMemory *memory, float *scores) {
    const int count = maps->landmarks;
    const double size = length(fit_frame(maps->mean, shape, count).axis);
    scores[0] = (float)clipped(3 + 4 * log(total / maps->usual + 0.02), LARGEST);
    for (int i = 0; i < count; i++) {
        const double chance = memory->likelihood[i];
        const double likely =
            clipped(log(chance + 1e-30) - log(MAX(1 - chance, 1e-30)), SUREST_LOGIT);
        double spread = 0, cast = 0;
        for (const Vote *vote = memory->votes + i * POOLED; vote < memory->votes + (i + 1) * POOLED;
             vote++)
            spread += vote->share * length(minus(vote->place, shape[i])), cast += vote->share;
        scores[1 + i] = (float)log((spread / cast + step / 2) / size);
        scores[1 + count + i] =
            (float)(presence_of(memory, i, 2) * maps->lines[0] + maps->lines[1]);
        scores[1 + 2 * count + i] = (float)(likely * maps->lines[2] + maps->lines[3]);
    }
}

/* ---- Fitting and finding ---- */

static Frame crop_round(const HeatMaps *maps, const Pixels *image, const Point *start, double step,
                        const HeatMemory *memory) {
    for (int i = 0; i < maps->landmarks; i++) memory->likelihood[i] = 1;
    return crop_for(maps, image, start, step, memory);
}

/* With a fixed size: the step at which a crop round `start` shows the animal best. */
static double best_step(const HeatMaps *maps, const Pixels *image, const Point *start,
                        const HeatMemory *memory) {
    double steps[SCALES] = {0}, best = -1;
    const int count = steps_in(maps, image, steps);
    double chosen = steps[0];
    for (int i = 0; count > 1 && i < count; i++) {
        look_at_crop(maps, image, crop_round(maps, image, start, steps[i], memory), 0, memory);
        const double total = find_peaks(maps, 1, steps[i], NULL, memory, memory->expected);
        if (total > best) best = total, chosen = steps[i];
    }
    return chosen;
}

/* The first look says where the crop should be. It is repeated there if that is far off. `shape`
 * holds the start. `previous` is the shape in a video's last frame, or NULL. */
static void run_heatmaps(const HeatMaps *maps, const Pixels *image, double size,
                         const Point *previous, const HeatMemory *memory, Point *shape,
                         float *scores) {
    const double step = maps->size > 0 ? best_step(maps, image, shape, memory) : size / maps->zoom;
    const Frame first = crop_round(maps, image, shape, step, memory);
    look_at_crop(maps, image, first, 0, memory);
    find_peaks(maps, 1, length(first.axis), previous, memory, shape);
    const Frame crop = crop_for(maps, image, shape, length(first.axis), memory);
    const Point move = times(minus(crop.centre, first.centre), inverse(crop.axis));
    const double change = length(minus(times(first.axis, inverse(crop.axis)), point(1, 0)));
    if (MAX(MAX(fabs(move.x) / maps->width, fabs(move.y) / maps->height), change) > SETTLED)
        look_at_crop(maps, image, crop, 0, memory);
    look_at_crop(maps, image, frame_of(placed(crop, point(2, 2)), crop.axis), 1, memory);
    follow_links(maps->links, maps->link_count, length(crop.axis), memory->presence,
                 memory->support, memory->votes);
    const double total = find_peaks(maps, 2, length(crop.axis), previous, memory, shape);
    score_peaks(maps, shape, length(crop.axis), total, memory, scores);
}

/* Along one axis, overlapping crops that cover a box's part of the photo. */
typedef struct Sweep {
    double middle, spare;
    int gaps;
} Sweep;

static Sweep sweep_over(double low, double high, int end, double span) {
    low = MAX(low, -0.5), high = MIN(high, end - 0.5);
    const double spare = MAX(high - low - span, 0);
    const Sweep made = {(low + high) / 2, spare,
                        (int)ceil(clipped(spare / ((1 - OVERLAP) * span), 1e9) - SETTLED)};
    return made;
}

static double centre_in(Sweep sweep, int index) {
    return sweep.middle + (sweep.gaps ? sweep.spare * ((double)index / sweep.gaps - 0.5) : 0);
}

/* With a fixed size: scan a box with crops, and give the pose in the best of them. */
static Frame scan_box(const HeatMaps *maps, const Pixels *image, Point least, Point most,
                      const HeatMemory *memory, Point *shape) {
    double steps[SCALES], best = -1, size = 1;
    const int count = steps_in(maps, image, steps);
    Point centre = {0, 0};
    for (const double *step = steps; step < steps + count; step++) {
        const Sweep across = sweep_over(least.x, most.x, image->width, maps->width * *step);
        const Sweep down = sweep_over(least.y, most.y, image->height, maps->height * *step);
        if (step == steps) centre = point(across.middle, down.middle), size = *step * maps->zoom;
        if (count == 1 && !across.gaps && !down.gaps) break;
        for (int row = 0; row <= down.gaps; row++)
            for (int column = 0; column <= across.gaps; column++) {
                const Point at = point(centre_in(across, column), centre_in(down, row));
                look_at_crop(maps, image, frame_of(at, point(*step, 0)), 0, memory);
                const double total = find_peaks(maps, 1, *step, NULL, memory, shape);
                if (total <= best) continue;
                best = total, size = *step * maps->zoom;
                centre = crop_for(maps, image, shape, *step, memory).centre;
            }
    }
    return frame_of(minus(centre, scaled(middle_of(maps->mean, maps->landmarks), size)),
                    point(size, 0));
}
