/* Head pose and position, by fitting a rigid head. x is right, y down, and z away from the camera.
 */

enum { MOST_RIGID = 64, POSE_STEPS = 6, POSE_ROUNDS = 8, UNKNOWNS = 4 };
static const double PUPIL_DISTANCE = 63;          /* millimetres */
static const double TURNED_FAR = 0.7071067811865; /* the sine of 45 degrees */
static const double DEGREES = 57.29577951308232;

typedef struct Head {
    int count; /* of rigid landmarks; 0 unless the model is of whole faces */
    const int32_t *landmarks;
    const float *body;           /* x, y, z of each, from their middle. The eyes are 1 apart */
    double middle[3];            /* from between the eyes */
    double sure, sure_if_turned; /* the confidence that a pose needs */
} Head;

/* A point p of the body is seen at centre + scale * (rotation p). */
typedef struct Pose {
    double rotation[3][3], scale;
    Point centre;
} Pose;

static void read_head(Reader *reader, int landmarks, Head *head) {
    if (!(head->count = read_int(reader, 0, MOST_RIGID))) return;
    head->landmarks = read_ints(reader, head->count, 2, 0, landmarks - 1);
    head->body = read_floats(reader, 3 * head->count);
    for (int i = 0; i < 3; i++) head->middle[i] = read_real(reader, -100, 100);
    head->sure = read_real(reader, 0, 1), head->sure_if_turned = read_real(reader, 0, 1);
}

/* ---- Least squares. An equation is its four coefficients, and then its value ---- */

typedef double Normal[UNKNOWNS][UNKNOWNS + 1];

static void add_equation(Normal normal, double a, double b, double c, double d, double value) {
    const double equation[] = {a, b, c, d, value};
    for (int i = 0; i < UNKNOWNS; i++)
        for (int j = 0; j <= UNKNOWNS; j++) normal[i][j] += equation[i] * equation[j];
}

static void solve_normal(Normal normal, double *out) {
    for (int i = 0; i < UNKNOWNS; i++) {
        normal[i][i] += 1e-9;
        for (int row = 0; row < UNKNOWNS; row++) {
            const double share = row == i ? 0 : normal[row][i] / normal[i][i];
            for (int j = 0; j <= UNKNOWNS; j++) normal[row][j] -= share * normal[i][j];
        }
    }
    for (int i = 0; i < UNKNOWNS; i++) out[i] = normal[i][UNKNOWNS] / normal[i][i];
}

/* ---- The fit ---- */

static double inner(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void turn_point(const Pose *pose, const float *place, double *out) {
    const double wide[] = {place[0], place[1], place[2]};
    for (int i = 0; i < 3; i++) out[i] = inner(pose->rotation[i], wide);
}

/* Takes the rotation that is nearest to a camera's two rows, and scales the pose by their gain.
 * The rows are divided by the square root of their Gram matrix, which has a closed form. */
static void nearest_rotation(const double *x, const double *y, Pose *pose) {
    const double xx = inner(x, x), xy = inner(x, y), yy = inner(y, y);
    const double area = sqrt(xx * yy - xy * xy), gains = sqrt(xx + yy + 2 * area);
    double(*rows)[3] = pose->rotation;
    for (int i = 0; i < 3; i++) {
        rows[0][i] = ((yy + area) * x[i] - xy * y[i]) / (gains * area);
        rows[1][i] = ((xx + area) * y[i] - xy * x[i]) / (gains * area);
    }
    for (int i = 0, j = 1, k = 2; i < 3; j = k, k = i++)
        rows[2][i] = rows[0][j] * rows[1][k] - rows[0][k] * rows[1][j];
    pose->scale *= gains / 2;
}

/* One step of Gauss and Newton's method, in the scale and in turns about x, y and z. */
static void improve_pose(const Head *head, const Point *seen, Pose *pose) {
    Normal normal = {{0}};
    double step[UNKNOWNS], x[3], y[3], at[3];
    pose->centre = centre_of(seen, head->count);
    for (int i = 0; i < head->count; i++) {
        const Point wanted = scaled(minus(seen[i], pose->centre), 1 / pose->scale);
        turn_point(pose, head->body + 3 * i, at);
        add_equation(normal, at[0], 0, at[2], -at[1], wanted.x - at[0]);
        add_equation(normal, at[1], -at[2], 0, at[0], wanted.y - at[1]);
    }
    solve_normal(normal, step);
    for (int i = 0; i < 3; i++) {
        const double a = pose->rotation[0][i], b = pose->rotation[1][i], c = pose->rotation[2][i];
        x[i] = (1 + step[0]) * a - step[3] * b + step[2] * c;
        y[i] = step[3] * a + (1 + step[0]) * b - step[1] * c;
    }
    nearest_rotation(x, y, pose);
}

/* The least-squares pose with no perspective. It starts from an affine camera. */
static void distant_pose(const Head *head, const Point *seen, Pose *pose) {
    double camera[2][UNKNOWNS];
    for (int axis = 0; axis < 2; axis++) {
        Normal normal = {{0}};
        const float *at = head->body;
        for (int i = 0; i < head->count; i++, at += 3)
            add_equation(normal, at[0], at[1], at[2], 1, axis ? seen[i].y : seen[i].x);
        solve_normal(normal, camera[axis]);
    }
    pose->scale = 1;
    nearest_rotation(camera[0], camera[1], pose);
    for (int i = 0; i < POSE_STEPS; i++) improve_pose(head, seen, pose);
}

/* Replaces rays by those of a camera that is turned to their middle, and gives its three axes. */
static void turn_camera(Point *rays, int count, double axes[3][3]) {
    const Point to = centre_of(rays, count);
    const double level = sqrt(1 + to.x * to.x), far = sqrt(1 + squared(to));
    axes[0][0] = 1 / level, axes[0][1] = 0, axes[0][2] = -to.x / level;
    axes[2][0] = to.x / far, axes[2][1] = to.y / far, axes[2][2] = 1 / far;
    axes[1][0] = axes[2][1] * axes[0][2], axes[1][1] = level / far,
    axes[1][2] = -axes[2][1] / level;
    for (int i = 0; i < count; i++) {
        const double ray[] = {rays[i].x, rays[i].y, 1};
        rays[i] = scaled(point(inner(axes[0], ray), inner(axes[1], ray)), 1 / inner(axes[2], ray));
    }
}

/* Each round undoes the perspective that the last pose implies (DeMenthon and Davis's POSIT).
 * That diverges far from a camera's axis, so it is done for a camera that is turned to the face. */
static void head_transform(const Head *head, Point *rays, Pose *pose, float *out) {
    Point seen[MOST_RIGID];
    double at[3], axes[3][3];
    turn_camera(rays, head->count, axes);
    distant_pose(head, rays, pose);
    for (int round = 0; round < POSE_ROUNDS; round++) {
        for (int i = 0; i < head->count; i++) {
            turn_point(pose, head->body + 3 * i, at);
            seen[i] =
                scaled(rays[i], 1 + pose->scale * (at[2] + inner(pose->rotation[2], head->middle)));
        }
        improve_pose(head, seen, pose);
    }
    at[0] = pose->centre.x, at[1] = pose->centre.y, at[2] = 1;
    for (int i = 0; i < 16; i++) out[i] = i == 15;
    for (int k = 0; k < 3; k++) {
        const double *row = pose->rotation[k], aside = k < 2 ? inner(row, head->middle) : 0;
        const double place = PUPIL_DISTANCE * (at[k] / pose->scale - aside);
        for (int i = 0; i < 12; i++)
            out[i] += (float)(axes[k][i / 4] * (i % 4 < 3 ? row[i % 4] : place));
    }
}

/* Yaw stays within 90 degrees unless the head faces sideways and away. */
static nf_pose angles_of(const Pose *pose) {
    const double x = pose->rotation[0][2], y = pose->rotation[1][2], z = pose->rotation[2][2];
    const double sign = z < 0 && fabs(x) > fabs(y) ? -1 : 1;
    const nf_pose angles = {
        (float)(DEGREES * atan2(x, sign * sqrt(y * y + z * z))),
        (float)(DEGREES * atan2(sign * y, sign * z)),
        (float)(DEGREES * atan2(-sign * pose->rotation[0][1], sign * pose->rotation[0][0]))};
    return angles;
}

/* Gives a shape its pose, and writes its transform. Both are NaN where the pose is unknown.
 * The camera's focal length is the image's longer side, and its axis meets the middle. */
static void pose_shape(const Head *head, const nf_image *image, nf_shape *shape, float *transform) {
    const Point middle = point((image->width - 1) / 2.0, (image->height - 1) / 2.0);
    Point rays[MOST_RIGID];
    Pose pose;
    shape->pose.yaw = shape->pose.pitch = shape->pose.roll = NAN;
    if (!head->count) return;
    shape->transform = transform;
    for (int i = 0; i < 16; i++) transform[i] = NAN;
    for (int i = 0; i < head->count; i++) {
        const float *at = shape->points + 2 * head->landmarks[i];
        rays[i] =
            scaled(minus(point(at[0], at[1]), middle), 1.0 / MAX(image->width, image->height));
    }
    distant_pose(head, rays, &pose);
    const double sure = fabs(pose.rotation[0][2]) > TURNED_FAR ? head->sure_if_turned : head->sure;
    if (!(pose.scale > 0 && shape->confidence >= sure)) return;
    shape->pose = angles_of(&pose);
    head_transform(head, rays, &pose, transform);
}
