/* A face's score, from its expected error, how unusual its shape is, and its late move. */

enum { LATE = 2 }; /* the last stages, whose move counts */
static const double BY_ERROR = 4, BY_DEPARTURE = 0.8, BY_MOVE = 1.2;
static const double LEAST_DEPARTURE = 0.02, LEAST_MOVE = 0.003, LEAST_EYES = 0.5;
static const float WORST = 8; /* the largest log error that counts */

typedef struct Doubt {
    const int32_t *eyes; /* NULL where the head's own score stands */
    double bias;
} Doubt;

static void read_doubt(Reader *reader, int landmarks, Doubt *doubt) {
    if (!read_int(reader, 0, 1)) return;
    doubt->eyes = read_ints(reader, 2, 2, 0, landmarks - 1);
    doubt->bias = read_real(reader, -LARGEST, LARGEST);
}

/* `local` is the fit in its `frame`, and `earlier` where it was before the late stages. */
static float doubted(const Doubt *doubt, const Point *mean, const Point *earlier, Frame frame,
                     const Point *local, const float *log_errors, int count) {
    const double eyes = length(minus(local[doubt->eyes[0]], local[doubt->eyes[1]]));
    double error = 0, departure = 0, move = 0;
    for (int i = 0; i < count; i++) {
        error += exp(clipped(log_errors[i], WORST));
        departure += squared(minus(local[i], mean[i]));
        move += squared(minus(placed(frame, local[i]), earlier[i]));
    }
    departure = departure / count + LEAST_DEPARTURE * LEAST_DEPARTURE;
    move = move / count / squared(frame.axis) + LEAST_MOVE * LEAST_MOVE;
    return (float)(doubt->bias - BY_ERROR * log(error / count / MAX(eyes, LEAST_EYES)) -
                   BY_DEPARTURE / 2 * log(departure) - BY_MOVE / 2 * log(move));
}
