/* The finder: scan an image, verify what is proposed, and keep each specimen once. */

enum { CROP = 40, VIEW = 24 }; /* the verifier sees CROP pixels, of which a specimen spans VIEW */
/* Both networks give the logit of a specimen, its shift in sizes, the logarithm of its relative
 * size, and its turn. The verifier adds the logarithm of its aspect, and the logit of upright. */
enum { THERE, SHIFT_X, SHIFT_Y, GROWTH, TURN, ASPECT, UPRIGHT, VERIFIER_OUTPUTS };
enum { SCANNER_OUTPUTS = ASPECT };
static const double FARTHEST_MOVE = 1.2; /* in each of a network's outputs */

typedef struct Thresholds {
    double min_score;     /* by default */
    double second_chance; /* in logits: a first look this far under the bar gets a second */
    double slack;         /* a specimen this share of `smallest` wide is still given */
    double nearby, alike; /* in sizes: the gaps between the centres, and the axes, of rivals */
    double inside;        /* of a box's sides: a specimen whose centre is closer lies in it */
    double same;          /* the same, for where two fits ended */
    double sway;          /* a fit's confidence counts towards its score up to this logit */
} Thresholds;

typedef struct Finder {
    ConvNet scanner, verifier;
    double aspect, smallest, pixels, propose_above;
    int any_heading, symmetric;
    double scanner_weight, verifier_weight, landmarks_weight, bias; /* add up to a score's logit */
    Thresholds thresholds;
    Frame framing; /* the mean shape's frame, in a specimen's */
} Finder;

typedef struct FinderMemory {
    NetMemory net;
    uint8_t *tiles[2], *crop;
    Specimens proposed, likely;
} FinderMemory;

typedef struct Search {
    double smallest, bar; /* `bar` is a logit */
    int rotated, part, parts;
    const Specimens *known; /* are passed over */
} Search;

/* Whether the scanner answers once for each cell of any tile. */
static int scans_cells(const ConvNet *scanner) {
    for (int side = LEAST_TILE_SIDE; side <= MOST_TILE_SIDE; side += CELL)
        if (final_side(scanner, side) != side / CELL) return 0;
    return 1;
}

static void read_thresholds(Reader *reader, Thresholds *thresholds) {
    thresholds->min_score = read_real(reader, 0, 1);
    thresholds->second_chance = read_real(reader, 0, LARGEST);
    thresholds->slack = read_real(reader, 0, 1);
    thresholds->nearby = read_real(reader, 0, LARGEST);
    thresholds->alike = read_real(reader, 0, LARGEST);
    thresholds->inside = read_real(reader, 0, LARGEST);
    thresholds->same = read_real(reader, 0, LARGEST);
    thresholds->sway = read_real(reader, 0, LARGEST);
}

static void read_finder(Reader *reader, Finder *finder) {
    read_convnet(reader, SCANNER_OUTPUTS, &finder->scanner);
    read_convnet(reader, VERIFIER_OUTPUTS, &finder->verifier);
    require(reader, scans_cells(&finder->scanner) && final_side(&finder->verifier, CROP) == 1);
    finder->any_heading = read_int(reader, 0, 1);
    finder->symmetric = read_int(reader, 0, 1);
    finder->aspect = read_real(reader, 0.01, 100);
    finder->smallest = read_real(reader, 0, LARGEST);
    finder->pixels = read_real(reader, 1, LARGEST);
    finder->propose_above = read_real(reader, -LARGEST, LARGEST);
    finder->scanner_weight = read_real(reader, 0, LARGEST);
    finder->verifier_weight = read_real(reader, 0, LARGEST);
    finder->landmarks_weight = read_real(reader, 0, LARGEST);
    finder->bias = read_real(reader, -LARGEST, LARGEST);
    read_thresholds(reader, &finder->thresholds);
    finder->framing.centre = read_point(reader, 100);
    finder->framing.axis = read_point(reader, 1e3);
    require(reader, length(finder->framing.axis) > 1e-4);
}

static void reserve_finder(Heap *heap, const Finder *finder, int room, FinderMemory *memory) {
    const int cells = MOST_TILE_AREA / (CELL * CELL);
    double scanned =
        largest_plane(&finder->scanner, MOST_TILE_AREA, LEAST_TILE_SIDE, MOST_TILE_SIDE);
    double verified = largest_plane(&finder->verifier, CROP * CROP, CROP, CROP);
    for (int i = 0; i < 2; i++) {
        memory->net.planes[i] = RESERVE(heap, int16_t, MAX(scanned, verified));
        memory->tiles[i] = RESERVE(heap, uint8_t, MOST_TILE_AREA);
    }
    memory->net.outputs = RESERVE(heap, float, cells *cell_pitch(&finder->scanner));
    memory->crop = RESERVE(heap, uint8_t, CROP *CROP);
    reserve_specimens(heap, 4 * 2 * cells, &memory->proposed); /* four turns of all whole octaves */
    reserve_specimens(heap, room, &memory->likely);
}

/* A frame, moved as either network's outputs say. */
static Frame corrected(Frame frame, const float *outputs) {
    const double bound = FARTHEST_MOVE;
    Point shift = point(clipped(outputs[SHIFT_X], bound), clipped(outputs[SHIFT_Y], bound));
    Point growth = polar(exp(clipped(outputs[GROWTH], bound)), clipped(outputs[TURN], bound));
    return frame_of(placed(frame, shift), times(frame.axis, growth));
}

/* Propose the cells of a tile that pass. `frame` places the tile's pixels in the image. */
static void scan(const Finder *finder, const Pixels *grey, Frame frame, int margin,
                 FinderMemory *memory) {
    const float *cells = run_convnet(&finder->scanner, grey, &memory->net);
    const int edge = margin / CELL, columns = grey->width / CELL, rows = grey->height / CELL;
    const Point typical = scaled(frame.axis, SPAN * sqrt(2.0));
    for (int row = edge; row < rows - edge; row++)
        for (int column = edge; column < columns - edge; column++) {
            const float *cell = cells + (row * columns + column) * cell_pitch(&finder->scanner);
            if (!(cell[THERE] > (float)finder->propose_above)) continue;
            Point centre = placed(frame, point(CELL * column + 0.5, CELL * row + 0.5));
            Frame proposal = corrected(frame_of(centre, typical), cell);
            append(&memory->proposed, specimen_at(proposal, finder->aspect, cell[THERE]));
        }
}

static void scan_turns(const Finder *finder, const Tile *tile, Pixels grey, int turns,
                       FinderMemory *memory) {
    Frame frame = frame_of(tile->origin, point(tile->step, 0));
    for (int turn = 0; turn < turns; turn++) {
        scan(finder, &grey, frame, tile->margin, memory);
        frame = frame_of(placed(frame, point(grey.width - 1, 0)), times(frame.axis, point(0, 1)));
        grey = turned(grey);
    }
}

/* The verifier's outputs for a frame, perhaps as it gives them for the mirror image. */
static void look(const Finder *finder, const Pixels *image, Frame frame, int mirror,
                 FinderMemory *memory, float *outputs) {
    const double middle = (CROP - 1) / 2.0;
    Point step = point(frame.axis.x / VIEW, frame.axis.y / VIEW);
    Point origin = minus(frame.centre, times(step, point(middle, middle)));
    Pixels seen = resample(image, frame_of(origin, step), CROP, CROP, memory->crop);
    standardise(memory->crop, CROP * CROP);
    if (mirror) seen = mirrored(seen);
    memcpy(outputs, run_convnet(&finder->verifier, &seen, &memory->net),
           VERIFIER_OUTPUTS * sizeof(float));
    if (mirror) outputs[SHIFT_X] *= -1, outputs[TURN] *= -1;
}

/* Look at a proposal, and if it is likely, again where the first look put it. */
static int verify(const Finder *finder, const Pixels *image, const Search *search, int turns,
                  FinderMemory *memory, Specimen *one) {
    float first[VERIFIER_OUTPUTS], second[VERIFIER_OUTPUTS];
    const double prior = finder->scanner_weight * one->logit + finder->bias;
    look(finder, image, one->frame, 0, memory, first);
    const double lenient_bar = search->bar - finder->thresholds.second_chance;
    if (prior + finder->verifier_weight * first[THERE] < lenient_bar) return 0;
    Frame frame = corrected(one->frame, first);
    look(finder, image, frame, finder->symmetric, memory, second);
    double logit = prior + finder->verifier_weight * ((double)first[THERE] + second[THERE]) / 2;
    *one = specimen_at(corrected(frame, second), exp(clipped(second[ASPECT], 4)), logit);
    if (turns > 1) one->merit -= log1p(exp(-clipped(second[UPRIGHT], 500)));
    return logit >= search->bar && sides_of(one).x >= finder->thresholds.slack * search->smallest;
}

/* Verify the peaks among the proposals. Should the likely ones fill their list, the worst go. */
static void verify_proposed(const Finder *finder, const Pixels *image, const Search *search,
                            int turns, FinderMemory *memory) {
    const Thresholds *thresholds = &finder->thresholds;
    Specimens *likely = &memory->likely;
    for (int i = 0; i < memory->proposed.count; i++) {
        Specimen one = memory->proposed.rows[i];
        if (!is_peak(&memory->proposed, &one, thresholds->nearby, thresholds->alike)) continue;
        if (any_holds(search->known, one.frame.centre, thresholds->inside)) continue;
        if (verify(finder, image, search, turns, memory, &one)) append(likely, one);
        if (likely->count < likely->room) continue;
        keep_distinct(likely, thresholds->inside);
        likely->count = MIN(likely->count, likely->room / 2);
    }
    memory->proposed.count = 0;
}

/* The image's pixels to one of the scanner's, in the finest octave. */
static double finest_step(const Finder *finder, const Pixels *image, double smallest) {
    double width = smallest > 0 ? smallest : finder->smallest;
    double step = MAX(0.5, rint(4 * width / MIN(finder->aspect, 1) / SPAN) / 4);
    double affordable = sqrt((double)image->width * image->height / finder->pixels);
    return smallest > 0 ? step : MAX(step, rint(4 * affordable) / 4);
}

/* Fills `likely`, best first. An octave that follows a whole one is made from it. */
static void find_specimens(const Finder *finder, const Pixels *image, const Search *search,
                           FinderMemory *memory) {
    const int turns = search->rotated || finder->any_heading ? 4 : 1;
    Pixels source = *image;
    Tile tile, finer = {{0, 0}, 1, 0, 0, 0};
    Plan plan;
    begin_plan(image->width, image->height, finest_step(finder, image, search->smallest),
               search->part, search->parts, &plan);
    memory->likely.count = 0;
    for (int spare = 0; next_tile(&plan, &tile);) {
        Point shift = minus(tile.origin, finer.origin);
        Frame grid = frame_of(point(shift.x / finer.step, shift.y / finer.step),
                              point(tile.step / finer.step, 0));
        Pixels grey = resample(&source, grid, tile.width, tile.height, memory->tiles[spare]);
        scan_turns(finder, &tile, grey, turns, memory);
        if (tile.margin) verify_proposed(finder, image, search, turns, memory);
        else source = grey, finer = tile, spare = !spare; /* whole octaves are thinned together */
    }
    verify_proposed(finder, image, search, turns, memory);
    keep_distinct(&memory->likely, finder->thresholds.inside);
    for (int i = 0; i < memory->likely.count; i++)
        memory->likely.rows[i].merit = memory->likely.rows[i].logit;
    rank(&memory->likely);
}
