/* Bilinear sampling of a pyramid's level onto a rotated grid, in integers. */

/* Grey levels times 8, at places in 16.16 fixed point. */
INLINE Ints sample(const int16_t *paired, int side, Ints x, Ints y) {
    const Ints zero = splat32(0), last = splat32((side - 1) * 256 - 1);
    const Ints byte = splat32(255), bytes = splat32(0x00FF00FF);
    x = min32(max32(SHIFT_RIGHT(x, 8), zero), last);
    y = min32(max32(SHIFT_RIGHT(y, 8), zero), last);
    Ints index = add32(pair_products(SHIFT_RIGHT(y, 8), splat32(side)), SHIFT_RIGHT(x, 8));
    Ints corners = gather_pairs(paired, index), right = and32(x, byte), down = and32(y, byte);
    Ints top = and32(corners, bytes), bottom = and32(SHIFT_RIGHT(corners, 8), bytes);
    /* Both columns are blended at once. Less 32768, they fit the signed products that follow. */
    Ints change = mul16(sub16(bottom, top), or32(down, SHIFT_LEFT(down, 16)));
    Ints columns = add16(add16(SHIFT_LEFT(top, 8), splat32(-0x7FFF8000)), change);
    Ints shares = or32(sub16(splat32(256), right), SHIFT_LEFT(right, 16));
    return SHIFT_RIGHT(add32(pair_products(columns, shares), splat32(32768 * 256)), 13);
}

static Ints ramp(int64_t step) {
    int32_t values[LANES];
    for (int lane = 0; lane < LANES; lane++) values[lane] = (int32_t)(lane * step);
    return load32(values);
}

/* A canvas whose first pixel is (u, v) in the level's frame. Rows are filled to whole vectors. */
static void warp(const Level *level, int u, int v, int width, int height, int stride,
                 int16_t *out) {
    const double bound = 16384; /* what 32 bits hold */
    const int16_t *paired = level->paired;
    const int side = level->side;
    int64_t a = fixed(level->frame.axis.x, bound), b = fixed(level->frame.axis.y, bound);
    int64_t left = fixed(level->frame.centre.x, bound) + u * a - v * b;
    int64_t top = fixed(level->frame.centre.y, bound) + u * b + v * a;
    Ints x_ramp = ramp(a), x_step = splat32((int32_t)(LANES * a));
    Ints y_ramp = ramp(b), y_step = splat32((int32_t)(LANES * b));
    for (int row = 0; row < height; row++, out += stride) {
        Ints x = add32(x_ramp, splat32((int32_t)(left - row * b)));
        Ints y = add32(y_ramp, splat32((int32_t)(top + row * a)));
        for (int column = 0; column < width; column += LANES) {
            store_narrowed(out + column, sample(paired, side, x, y));
            x = add32(x, x_step);
            y = add32(y, y_step);
        }
    }
}
