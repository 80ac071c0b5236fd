/* All that model.bin holds, in its order. */

struct nf_model {
    Heap heap;
    nf_info info;
    Cascade cascade;
    Point offset; /* from a box's centre to the mean shape's, in box sizes */
    int whole_photo, is_face;
    double retry_below;      /* a fit with less confidence gets further starts */
    const int32_t *mirror;   /* NULL unless the mirrored image is fitted too */
    double slope, intercept; /* from the confidence head's logit to that of the confidence */
    const float *error_gain;
    int has_visibility, has_finder;
    Finder finder;
    Frame framing;   /* the mean shape's frame, in a specimen's */
    int any_pose;    /* specimens lie any way round, so further starts try every heading */
    Refiner refiner; /* there is none if it has no passes */
    DepthModel depth;
    Head head;
};

enum { MOST_GROUPS = 1 << 20 };

static const nf_group *read_groups(Reader *reader, int landmarks, int count) {
    nf_group *groups = RESERVE(&reader->heap, nf_group, count);
    for (int i = 0; i < count && !failed(reader); i++) {
        groups[i].name = read_text(reader);
        groups[i].count = read_int(reader, 1, MOST_ITEMS);
        groups[i].landmarks = read_ints(reader, groups[i].count, 2, 0, landmarks - 1);
    }
    return groups;
}

static void read_scheme(Reader *reader, int landmarks, nf_info *info) {
    info->landmarks = landmarks;
    info->group_count = read_int(reader, 0, MOST_GROUPS);
    const char **names = RESERVE(&reader->heap, const char *, landmarks);
    for (int i = 0; i < landmarks && !failed(reader); i++) names[i] = read_text(reader);
    info->names = names, info->groups = read_groups(reader, landmarks, info->group_count);
}

static void read_model(Reader *reader, nf_model *model) {
    read_cascade(reader, &model->cascade);
    const int count = model->cascade.landmarks;
    model->offset = read_point(reader, 100);
    model->whole_photo = read_int(reader, 0, 1);
    model->retry_below = read_real(reader, 0, 1);
    if (read_int(reader, 0, 1)) model->mirror = read_ints(reader, count, 2, 0, count - 1);
    model->slope = read_real(reader, DBL_MIN, LARGEST);
    model->intercept = read_real(reader, -LARGEST, LARGEST);
    model->error_gain = read_floats(reader, count);
    model->has_visibility = read_int(reader, 0, 1);
    model->has_finder = read_int(reader, 0, 1);
    if (model->has_finder) {
        read_finder(reader, &model->finder);
        model->framing.centre = read_point(reader, 100);
        model->framing.axis = read_point(reader, 1e3);
        require(reader, length(model->framing.axis) > 1e-4);
    }
    model->any_pose = read_int(reader, 0, 1);
    model->is_face = read_int(reader, 0, 1);
    read_refiner(reader, count, &model->refiner);
    read_scheme(reader, count, &model->info);
    model->info.terms = read_text(reader);
    model->info.domains = model->cascade.domains;
    model->info.finds = model->has_finder || model->whole_photo;
    require(reader, model->cascade.has_head != (model->cascade.kind == HEATMAPS));
}

/* Python's library is not given what follows the model, as numpy works that out on demand. */
static void read_exported(Reader *reader, nf_model *model) {
    read_model(reader, model);
    const int count = model->cascade.landmarks;
    model->info.face = model->is_face;
    read_depth(reader, count, &model->depth);
    read_head(reader, count, &model->head);
    model->info.connection_count = read_int(reader, 0, MOST_GROUPS);
    model->info.connections = read_groups(reader, count, model->info.connection_count);
}

/* `read` fills the model, or the part of one that the data holds. */
static nf_status create_model(Reader *reader, void (*read)(Reader *, nf_model *),
                              nf_model **model) {
    nf_model *made = RESERVE(&reader->heap, nf_model, 1);
    if (made) read(reader, made);
    if (!made || failed(reader) || reader->left) {
        release(reader->heap);
        return reader->heap.exhausted ? NF_NO_MEMORY : NF_DAMAGED_MODEL;
    }
    made->heap = reader->heap;
    *model = made;
    return NF_OK;
}

nf_status nf_model_create(const void *data, size_t size, nf_model **model) {
    Reader reader;
    if (model) *model = NULL;
    if (!model || !data) return NF_NULL_POINTER;
    nf_status status = open_reader((const uint8_t *)data, size, &reader);
    return status == NF_OK ? create_model(&reader, read_exported, model) : status;
}

void nf_model_free(nf_model *model) {
    if (model) release(model->heap);
}

const nf_info *nf_model_info(const nf_model *model) { return model ? &model->info : NULL; }
