/* What a finder gives: where specimens are, and how to keep each only once. */

static const double INSIDE = 0.45; /* of a box's width and height, from its centre */
/* In sizes: the gaps between the centres, and between the axes, of rival candidates */
static const double NEARBY_CENTRES = 0.3, ALIKE_AXES = 0.7;
static const double LESSER = 0.75; /* of a candidate's size: a smaller one may be only its eye */

/* A box that may be turned. The length of the axis is its longer side. */
typedef struct Specimen {
    Frame frame;
    double aspect; /* width over height */
    double logit;  /* of its score */
    double merit;  /* by which specimens are ranked */
    int source;    /* its row in an earlier list */
} Specimen;

typedef struct Specimens {
    Specimen *rows;
    int count, room;
} Specimens;

static void reserve_specimens(Heap *heap, int room, Specimens *list) {
    list->rows = RESERVE(heap, Specimen, room);
    list->room = room;
}

static Specimen specimen_at(Frame frame, double aspect, double logit) {
    Specimen made = {frame, aspect, logit, logit, -1};
    return made;
}

static void append(Specimens *list, Specimen specimen) {
    if (list->count < list->room) list->rows[list->count++] = specimen;
}

/* Width and height. */
static Point sides_of(const Specimen *specimen) {
    return scaled(point(specimen->aspect, 1),
                  length(specimen->frame.axis) / MAX(specimen->aspect, 1));
}

/* Whether a point is within `share` of the box's sides from its centre. */
static int holds(const Specimen *specimen, Point at, double share) {
    Point local = times(minus(at, specimen->frame.centre), inverse(specimen->frame.axis));
    double reach = share / MAX(specimen->aspect, 1);
    return fabs(local.x) < reach * specimen->aspect && fabs(local.y) < reach;
}

static int any_holds(const Specimens *list, Point at) {
    for (int i = 0; i < list->count; i++)
        if (holds(&list->rows[i], at, INSIDE)) return 1;
    return 0;
}

/* Best first, and ties in their order. qsort might allocate. */
static void rank(Specimens *list) {
    for (int i = 1; i < list->count; i++) {
        Specimen moved = list->rows[i];
        int j = i;
        for (; j > 0 && list->rows[j - 1].merit < moved.merit; j--)
            list->rows[j] = list->rows[j - 1];
        list->rows[j] = moved;
    }
}

/* Whether one lies in a better one, or round it. */
static int repeats(const Specimen *one, const Specimen *better, double share) {
    int similar = squared(one->frame.axis) < 4 * squared(better->frame.axis);
    return holds(better, one->frame.centre, share) ||
           (similar && holds(one, better->frame.centre, share));
}

/* Rank them, and drop those that repeat a better one. */
static void keep_distinct(Specimens *list, double share) {
    int kept = 0;
    rank(list);
    for (int i = 0; i < list->count; i++) {
        int j = 0;
        while (j < kept && !repeats(&list->rows[i], &list->rows[j], share)) j++;
        if (j == kept) list->rows[kept++] = list->rows[i];
    }
    list->count = kept;
}

/* Whether there is no better one of much the same place, size and heading. */
static int is_peak(const Specimens *list, const Specimen *one) {
    const double size = squared(one->frame.axis);
    for (const Specimen *other = list->rows; other < list->rows + list->count; other++)
        if (other->logit > one->logit && squared(other->frame.axis) > LESSER * LESSER * size &&
            squared(minus(other->frame.centre, one->frame.centre)) <
                NEARBY_CENTRES * NEARBY_CENTRES * size &&
            squared(minus(other->frame.axis, one->frame.axis)) < ALIKE_AXES * ALIKE_AXES * size)
            return 0;
    return 1;
}
