/* Landmarks that move together along one axis, as two views of a paw do in a mirror rig. */

enum { POOLED = 2 * VOTES };
static const double FREEDOM = 5; /* degrees of it, in the Student's t by which a gap varies */

/* A landmark's x, or its y, is its partner's plus about `gap`, in a crop's pixels. */
typedef struct Link {
    int landmark, partner, vertical;
    double gap, deviation;
} Link;

static const Link *read_links(Reader *reader, int count, int landmarks) {
    Link *links = RESERVE(&reader->heap, Link, count);
    for (int i = 0; i < count; i++) {
        Link link;
        link.landmark = read_int(reader, 0, landmarks - 1);
        link.partner = read_int(reader, 0, landmarks - 1);
        link.vertical = read_int(reader, 0, 1);
        link.gap = read_real(reader, -LARGEST, LARGEST);
        link.deviation = read_real(reader, 1, LARGEST);
        if (links) links[i] = link;
    }
    return links;
}

/* Moves each landmark's share to the votes that its partner's bear out, as far as that partner
 * shows. `presence` has two logits for each landmark, and `support` room for POOLED to a link. */
static void follow_links(const Link *links, int count, double step, const double *presence,
                         double *support, Vote *votes) {
    for (int i = 0; i < count * POOLED; i++) {
        const Link *link = links + i / POOLED;
        const Vote *other = votes + link->partner * POOLED;
        const double *logits = presence + 2 * link->partner;
        double total = 0;
        for (int j = 0; j < POOLED; j++) {
            const Point gap =
                minus(votes[link->landmark * POOLED + i % POOLED].place, other[j].place);
            const double off =
                ((link->vertical ? gap.y : gap.x) / step - link->gap) / link->deviation;
            const double wide = 1 + off * off / FREEDOM;
            total += other[j].share / (wide * wide * wide);
        }
        support[i] = exp(log(total) / (1 + exp(-clipped((logits[0] + logits[1]) / 2, 50))));
    }
    for (int i = 0; i < count; i++) {
        Vote *own = votes + links[i].landmark * POOLED;
        double before = 0, after = 0;
        for (int j = 0; j < POOLED; j++)
            before += own[j].share, after += own[j].share *= support[i * POOLED + j];
        for (int j = 0; j < POOLED; j++) own[j].share *= before / after;
    }
}
