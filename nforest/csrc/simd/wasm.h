/* The vectors of plain.h in WebAssembly. */

#include <wasm_simd128.h>

enum { LANES = 4 };
typedef v128_t Ints;
typedef v128_t Floats;

INLINE Ints load8(const int8_t *from) { return wasm_i16x8_load8x8(from); }
INLINE Ints load16(const int16_t *from) { return wasm_v128_load(from); }
INLINE Ints splat_pair(const int16_t *from) { return wasm_v128_load32_splat(from); }
INLINE Ints add16(Ints a, Ints b) { return wasm_i16x8_add(a, b); }
INLINE Ints sub16(Ints a, Ints b) { return wasm_i16x8_sub(a, b); }
INLINE Ints mul16(Ints a, Ints b) { return wasm_i16x8_mul(a, b); }
INLINE Ints min16(Ints a, Ints b) { return wasm_i16x8_min(a, b); }
INLINE Ints max16(Ints a, Ints b) { return wasm_i16x8_max(a, b); }
INLINE Ints pair_products(Ints a, Ints b) { return wasm_i32x4_dot_i16x8(a, b); }

#define PAIR_FOR(lane) pair_at(from + wasm_i32x4_extract_lane(places, lane))
INLINE Ints gather_pairs(const int16_t *from, Ints places) {
    return wasm_i32x4_make(PAIR_FOR(0), PAIR_FOR(1), PAIR_FOR(2), PAIR_FOR(3));
}

INLINE void store_two(int16_t *to, Ints ab, Ints cd) {
    wasm_v128_store(to, wasm_i64x2_shuffle(ab, cd, 0, 2));
    wasm_v128_store(to + 8, wasm_i64x2_shuffle(ab, cd, 1, 3));
}

INLINE void store_interleaved(int16_t *to, Ints a, Ints b, Ints c, Ints d) {
    store_two(to, wasm_i32x4_shuffle(a, b, 0, 4, 1, 5), wasm_i32x4_shuffle(c, d, 0, 4, 1, 5));
    store_two(to + 16, wasm_i32x4_shuffle(a, b, 2, 6, 3, 7), wasm_i32x4_shuffle(c, d, 2, 6, 3, 7));
}

INLINE Ints splat32(int32_t value) { return wasm_i32x4_splat(value); }
INLINE Ints load32(const int32_t *from) { return wasm_v128_load(from); }
INLINE Ints load_widened(const int16_t *from) { return wasm_i32x4_load16x4(from); }
INLINE void store32(int32_t *to, Ints a) { wasm_v128_store(to, a); }
INLINE Ints splat64(int64_t value) { return wasm_i64x2_splat(value); }
INLINE Ints add32(Ints a, Ints b) { return wasm_i32x4_add(a, b); }
INLINE Ints and32(Ints a, Ints b) { return wasm_v128_and(a, b); }
INLINE Ints or32(Ints a, Ints b) { return wasm_v128_or(a, b); }
INLINE Ints min32(Ints a, Ints b) { return wasm_i32x4_min(a, b); }
INLINE Ints max32(Ints a, Ints b) { return wasm_i32x4_max(a, b); }
#define SHIFT_LEFT wasm_i32x4_shl
#define SHIFT_RIGHT wasm_i32x4_shr

INLINE void store_narrowed(int16_t *to, Ints a) {
    wasm_v128_store64_lane(to, wasm_i16x8_narrow_i32x4(a, a), 0);
}

INLINE int32_t total32(Ints a) {
    a = add32(a, wasm_i32x4_shuffle(a, a, 2, 3, 0, 1));
    return wasm_i32x4_extract_lane(add32(a, wasm_i32x4_shuffle(a, a, 1, 0, 3, 2)), 0);
}

INLINE Floats splatf(float value) { return wasm_f32x4_splat(value); }
INLINE Floats loadf(const float *from) { return wasm_v128_load(from); }
INLINE void storef(float *to, Floats a) { wasm_v128_store(to, a); }
INLINE Floats addf(Floats a, Floats b) { return wasm_f32x4_add(a, b); }
INLINE Floats mulf(Floats a, Floats b) { return wasm_f32x4_mul(a, b); }
INLINE Floats minf(Floats a, Floats b) { return wasm_f32x4_pmin(a, b); }
INLINE Floats maxf(Floats a, Floats b) { return wasm_f32x4_pmax(a, b); }
INLINE Floats rootf(Floats a) { return wasm_f32x4_sqrt(a); }
INLINE Floats to_floats(Ints a) { return wasm_f32x4_convert_i32x4(a); }
INLINE Ints truncated(Floats a) { return wasm_i32x4_trunc_sat_f32x4(a); }
