/* How far each landmark is from the camera, read from the fitted shape alone. */

typedef struct DepthModel {
    int rank; /* 0 if the model has learned no depth */
    const Half *modes, *basis;
} DepthModel;

static void read_depth(Reader *reader, int landmarks, DepthModel *depth) {
    if (!(depth->rank = read_int(reader, 0, MOST_UNITS))) return;
    depth->modes = read_halves(reader, 2 * landmarks, depth->rank);
    depth->basis = read_halves(reader, depth->rank, landmarks);
}

/* The floats that `depth_of` works in. */
static int depth_room(const DepthModel *depth, int landmarks) {
    return 2 * landmarks + depth->rank + 2 * STRIP;
}

/* Pixels behind the mean of the points. `spare` holds a shape. */
static void depth_of(const DepthModel *depth, const Cascade *cascade, const float *points,
                     Point *spare, float *room, float *out) {
    const int count = cascade->landmarks;
    float *amounts = room + 2 * count + STRIP;
    to_points(points, count, spare);
    const float size = (float)length(localise(cascade->mean, spare, count, spare).axis);
    to_coordinates(spare, count, room);
    combine(room, 2 * count, depth->modes, depth->rank, amounts);
    combine(amounts, depth->rank, depth->basis, count, room);
    for (int i = 0; i < count; i++) out[i] = size * room[i];
}
