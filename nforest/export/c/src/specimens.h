/* What a finder gives: where specimens are, and how to keep each only once. */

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

static int any_holds(const Specimens *list, Point at, double share) {
    for (int i = 0; i < list->count; i++)
        if (holds(&list->rows[i], at, share)) return 1;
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

/* Whether there is no better one whose centre is `nearby` and whose axis is `alike`, in sizes. */
static int is_peak(const Specimens *list, const Specimen *one, double nearby, double alike) {
    const double size = squared(one->frame.axis);
    for (const Specimen *other = list->rows; other < list->rows + list->count; other++)
        if (other->logit > one->logit &&
            squared(minus(other->frame.centre, one->frame.centre)) < nearby * nearby * size &&
            squared(minus(other->frame.axis, one->frame.axis)) < alike * alike * size)
            return 0;
    return 1;
}
