/* How a search is cut up: into octaves, and each into tiles that bound its memory and its time. */

enum { CELL = 8 };          /* the scanner answers once for this many pixels each way */
enum { SPAN = 16 };         /* for specimens from this size to twice it */
enum { MARGIN = 2 * CELL }; /* pixels round a tile, which its neighbours answer for */
enum { TILE_SIDE = 512, LEAST_CELLS = 4, LEAST_OCTAVE = 48, MOST_OCTAVES = 64 };
/* With its margin, every tile is within these. */
enum { MOST_TILE_AREA = (TILE_SIDE + CELL + 2 * MARGIN) * (TILE_SIDE + CELL + 2 * MARGIN) };
enum { LEAST_TILE_SIDE = CELL + 2 * MARGIN, MOST_TILE_SIDE = MOST_TILE_AREA / LEAST_TILE_SIDE };

/* Pixel (u, v) lies at origin + step * (u, v) in the image. */
typedef struct Tile {
    Point origin;
    double step;
    int width, height;
    int margin; /* 0 for a whole octave */
} Tile;

/* Walks through the tiles of one of `parts` shares of a search. */
typedef struct Plan {
    Tile octaves[MOST_OCTAVES];
    int octave_count, part, parts;
    double largest; /* a tile's area, without its margin */
    int octave, index;
    int64_t done, total; /* areas */
} Plan;

static int64_t area_of(const Tile *tile) { return (int64_t)tile->width * tile->height; }

/* Whether a tile that no plan made is within the same bounds. */
INLINE int is_scannable(double width, double height, double margin) {
    const int sized = width >= LEAST_TILE_SIDE && height >= LEAST_TILE_SIDE;
    if (!(sized && width * height <= MOST_TILE_AREA && (margin == 0 || margin == MARGIN))) return 0;
    return (int)width % CELL == 0 && (int)height % CELL == 0;
}

static int octave_side(int side, double step) {
    return MAX(LEAST_OCTAVE, CELL * (int)ceil(side / step / CELL));
}

/* Each is centred on the one before, on whole pixels. The last is for what overfills the image. */
static int list_octaves(int width, int height, double step, Tile *octaves) {
    Tile finer = {{0, 0}, 1, width, height, 0};
    int count = 0;
    if (MAX(width, height) < SPAN * step * 0.75 || MIN(width, height) < SPAN * step / 4) return 0;
    for (; !count || SPAN * step < 1.4 * sqrt((double)width * height); step *= 2) {
        Tile octave = {{0, 0}, step, octave_side(width, step), octave_side(height, step), 0};
        double ratio = step / finer.step, middle = (ratio - 1) / 2;
        Point first = point(floor((finer.width - ratio * octave.width) / 2) + middle,
                            floor((finer.height - ratio * octave.height) / 2) + middle);
        octave.origin = plus(finer.origin, scaled(first, finer.step));
        finer = octaves[count++] = octave;
    }
    return count;
}

static int span_start(int side, int index, int count) {
    return (int)((int64_t)(side / CELL) * index / count * CELL);
}

/* Returns 0 if the octave has no tile of this index. */
static int cut(const Tile *octave, double largest, int index, Tile *tile) {
    *tile = *octave;
    if ((double)area_of(octave) <= MAX(largest, LEAST_OCTAVE * LEAST_OCTAVE)) return index == 0;
    double side = MAX(sqrt(largest), LEAST_CELLS * CELL);
    int columns = (int)ceil(octave->width / side), rows = (int)ceil(octave->height / side);
    int column = index % columns, row = index / columns;
    if (row >= rows) return 0;
    int left = span_start(octave->width, column, columns),
        top = span_start(octave->height, row, rows);
    tile->origin = plus(octave->origin, scaled(point(left - MARGIN, top - MARGIN), octave->step));
    tile->width = span_start(octave->width, column + 1, columns) - left + 2 * MARGIN;
    tile->height = span_start(octave->height, row + 1, rows) - top + 2 * MARGIN;
    tile->margin = MARGIN;
    return 1;
}

static int next_of_all(Plan *plan, Tile *tile) {
    for (; plan->octave < plan->octave_count; plan->octave++, plan->index = 0)
        if (cut(&plan->octaves[plan->octave], plan->largest, plan->index++, tile)) return 1;
    return 0;
}

/* `step` is that of the finest octave. */
static void begin_plan(int width, int height, double step, int part, int parts, Plan *plan) {
    Tile tile;
    double area = 0;
    plan->octave_count = list_octaves(width, height, step, plan->octaves);
    for (int i = 0; i < plan->octave_count; i++) area += (double)area_of(&plan->octaves[i]);
    plan->largest = MIN(TILE_SIDE * TILE_SIDE, area / parts);
    plan->part = part, plan->parts = parts;
    plan->octave = plan->index = 0;
    for (plan->total = 0; next_of_all(plan, &tile);) plan->total += area_of(&tile);
    plan->done = plan->octave = plan->index = 0;
}

/* Returns 0 once the share is done. */
static int next_tile(Plan *plan, Tile *tile) {
    while (next_of_all(plan, tile)) {
        int64_t part = plan->parts * (2 * plan->done + area_of(tile)) / (2 * plan->total);
        plan->done += area_of(tile);
        if (part == plan->part) return 1;
    }
    return 0;
}
