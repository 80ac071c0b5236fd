/* The finder: scan an image, verify what is proposed, and keep each specimen once. */

enum { CROP = 40, VIEW = 24 }; /* the verifier sees CROP pixels, of which a specimen spans VIEW */
/* Both networks give the logit of a specimen, its shift in sizes, the logarithm of its relative
 * size, and its turn. The verifier adds the logarithm of its aspect, and the logit of upright. */
enum { THERE, SHIFT_X, SHIFT_Y, GROWTH, TURN, ASPECT, UPRIGHT, VERIFIER_OUTPUTS };
enum { SCANNER_OUTPUTS = ASPECT };
static const double FARTHEST_MOVE = 1.2; /* in each of a network's outputs */

static const double MIN_SCORE = 0.5;
static const double SECOND_CHANCE = 1.5; /* in logits: a first look this far under gets a second */
static const double TURNED_AWAY = 1.0986122886681098; /* log 3, for the three turned scans */
static const double SLACK = 0.8;       /* a specimen this share of `smallest` wide is still given */
static const double ALWAYS_FOUND = 68; /* the width that a search goes down to in any photo */

typedef struct Finder {
    ConvNet scanner, verifier;
    double aspect, smallest, pixels, propose_above;
    int any_heading, symmetric;
    double scanner_weight, verifier_weight, landmarks_weight, bias; /* add up to a score's logit */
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
    memory->net.outputs = RESERVE(heap, float, cells *cell_pitch(&finder->scanner) + LANES);
    memory->crop = RESERVE(heap, uint8_t, CROP * CROP);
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

static void scan_turns(const Finder *finder, const Tile *tile, Pixels grey, int first, int end,
                       FinderMemory *memory) {
    Frame frame = frame_of(tile->origin, point(tile->step, 0));
    for (int turn = 0; turn < end; turn++) {
        if (turn >= first) scan(finder, &grey, frame, tile->margin, memory);
        frame = frame_of(placed(frame, point(grey.width - 1, 0)), times(frame.axis, point(0, 1)));
        grey = turned(grey);
    }
}

/* The verifier's outputs for a frame, perhaps as it gives them for the mirror image. */
static void look(const Finder *finder, const Pixels *image, Levels levels, Frame frame, int mirror,
                 FinderMemory *memory, float *outputs) {
    const double middle = (CROP - 1) / 2.0;
    Point step = point(frame.axis.x / VIEW, frame.axis.y / VIEW);
    Point origin = minus(frame.centre, times(step, point(middle, middle)));
    Pixels seen = resample(image, frame_of(origin, step), CROP, CROP, memory->crop);
    apply_levels(levels, memory->crop, CROP * CROP);
    standardise(memory->crop, CROP * CROP);
    if (mirror) seen = mirrored(seen);
    memcpy(outputs, run_convnet(&finder->verifier, &seen, &memory->net),
           VERIFIER_OUTPUTS * sizeof(float));
    if (mirror) outputs[SHIFT_X] *= -1, outputs[TURN] *= -1;
}

static int turns_of(const Finder *finder, const Search *search) {
    return search->rotated || finder->any_heading ? 4 : 1;
}

/* Look at a proposal, and if it is likely, again where the first look put it. */
static int verify(const Finder *finder, const Pixels *image, Levels levels, const Search *search,
                  FinderMemory *memory, Specimen *one) {
    float first[VERIFIER_OUTPUTS], second[VERIFIER_OUTPUTS];
    const double prior = finder->scanner_weight * one->logit + finder->bias;
    look(finder, image, levels, one->frame, 0, memory, first);
    if (prior + finder->verifier_weight * first[THERE] < search->bar - SECOND_CHANCE) return 0;
    Frame frame = corrected(one->frame, first);
    look(finder, image, levels, frame, finder->symmetric, memory, second);
    double logit = prior + finder->verifier_weight * ((double)first[THERE] + second[THERE]) / 2;
    *one = specimen_at(corrected(frame, second), exp(clipped(second[ASPECT], 4)), logit);
    if (turns_of(finder, search) > 1) one->merit -= log1p(exp(-clipped(second[UPRIGHT], 500)));
    if (search->rotated && !finder->any_heading && one->frame.axis.x < fabs(one->frame.axis.y))
        one->logit -= TURNED_AWAY;
    return one->logit >= search->bar && sides_of(one).x >= SLACK * search->smallest;
}

/* Verify the peaks among the proposals. Should the likely ones fill their list, the worst go. */
static void verify_proposed(const Finder *finder, const Pixels *image, Levels levels,
                            const Search *search, FinderMemory *memory) {
    Specimens *likely = &memory->likely;
    for (int i = 0; i < memory->proposed.count; i++) {
        Specimen one = memory->proposed.rows[i];
        if (!is_peak(&memory->proposed, &one) || any_holds(search->known, one.frame.centre))
            continue;
        if (verify(finder, image, levels, search, memory, &one)) append(likely, one);
        if (likely->count < likely->room) continue;
        keep_distinct(likely, INSIDE);
        likely->count = MIN(likely->count, likely->room / 2);
    }
    memory->proposed.count = 0;
}

/* What a tile is read from: the image, or else the whole octave before it. */
typedef struct Source {
    Pixels pixels;
    Levels levels;
    Tile tile;
    int spare; /* the buffer that it is not in */
} Source;

static Source source_of(const Pixels *image, Levels levels) {
    const Source made = {*image, levels, {{0, 0}, 1, 0, 0, 0}, 0};
    return made;
}

static Pixels read_tile(Source *source, const Tile *tile, FinderMemory *memory) {
    const Point shift = minus(tile->origin, source->tile.origin);
    const double step = source->tile.step;
    const Frame grid = frame_of(point(shift.x / step, shift.y / step), point(tile->step / step, 0));
    uint8_t *out = memory->tiles[source->spare];
    const Source read = {resample(&source->pixels, grid, tile->width, tile->height, out), AS_IT_IS,
                         *tile, !source->spare};
    apply_levels(source->levels, out, tile->width * tile->height);
    if (!tile->margin) *source = read;
    return read.pixels;
}

/* Adds to `likely`. Whole octaves are few, and are thinned together. */
static void search_at(const Finder *finder, const Pixels *image, Levels levels, double step,
                      const Search *search, FinderMemory *memory) {
    Source source = source_of(image, levels);
    Tile tile;
    Plan plan;
    begin_plan(image->width, image->height, step, search->part, search->parts, &plan);
    while (next_tile(&plan, &tile)) {
        const Pixels grey = read_tile(&source, &tile, memory);
        scan_turns(finder, &tile, grey, 0, turns_of(finder, search), memory);
        if (tile.margin) verify_proposed(finder, image, levels, search, memory);
    }
    verify_proposed(finder, image, levels, search, memory);
}

/* The image's pixels to one of the scanner's, to find specimens from `width` up. */
static double step_for(const Finder *finder, double width) {
    return MAX(0.5, rint(4 * width / MIN(finder->aspect, 1) / SPAN) / 4);
}

static double finest_step(const Finder *finder, const Pixels *image, double smallest) {
    const double affordable = rint(4 * sqrt((double)image->width * image->height / finder->pixels));
    if (smallest > 0) return step_for(finder, smallest);
    return MAX(step_for(finder, finder->smallest),
               MIN(affordable / 4, step_for(finder, ALWAYS_FOUND)));
}

/* The levels of a second search: for a dim image or, `if_lamplit`, one that is dark but for a few
 * bright spots. Pixels are sampled so closely that several fall on any specimen. */
static Levels dim_levels(const Pixels *image, double step, int if_lamplit) {
    const int spacing = (int)MIN(4 * step, 1e9), rows = (image->height - 1) / spacing + 1;
    const int total = rows * ((image->width - 1) / spacing + 1), spots = total / 32;
    int counts[256] = {0}, black = 255, white = 0, bright = 0;
    for (int row = 0; row < rows; row++) {
        for (int x = 0; x < image->width; x += spacing) {
            const int grey =
                grey_of(pixel_at(image, row_at(image, row * spacing), x), image->colour);
            counts[grey]++, bright += grey >= DIM;
            black = MIN(black, grey), white = MAX(white, grey);
        }
        if (white - black >= DIM && (!if_lamplit || bright > spots)) return AS_IT_IS;
    }
    if (white - black >= DIM)
        for (int above = counts[white]; above <= spots;) above += counts[--white];
    return levels_between(black, white);
}

/* Fills `likely`, best first. */
static void find_specimens(const Finder *finder, const Pixels *image, const Search *search,
                           FinderMemory *memory) {
    const double step = finest_step(finder, image, search->smallest);
    Specimens *likely = &memory->likely;
    int is_empty = !search->known->count;
    likely->count = 0;
    search_at(finder, image, AS_IT_IS, step, search, memory);
    for (int i = 0; i < likely->count; i++) is_empty &= likely->rows[i].logit < 0;
    const Levels levels = image->depth ? AS_IT_IS : dim_levels(image, step, is_empty);
    if (levels.gain > 1) search_at(finder, image, levels, step, search, memory);
    keep_distinct(likely, INSIDE);
    for (int i = 0; i < likely->count; i++) likely->rows[i].merit = likely->rows[i].logit;
    rank(likely);
}
