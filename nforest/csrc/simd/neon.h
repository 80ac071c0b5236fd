/* The vectors of plain.h in NEON, for 64-bit Arm. */

#include <arm_neon.h>

enum { LANES = 4 };
typedef int32x4_t Ints;
typedef float32x4_t Floats;
#define LOAD_HALVES(from) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)))

INLINE int16x8_t as16(Ints a) { return vreinterpretq_s16_s32(a); }
INLINE Ints as32(int16x8_t a) { return vreinterpretq_s32_s16(a); }

INLINE Ints load8(const int8_t *from) { return as32(vmovl_s8(vld1_s8(from))); }
INLINE Ints load16(const int16_t *from) { return as32(vld1q_s16(from)); }
INLINE Ints splat_pair(const int16_t *from) { return vdupq_n_s32(pair_at(from)); }
INLINE Ints add16(Ints a, Ints b) { return as32(vaddq_s16(as16(a), as16(b))); }
INLINE Ints sub16(Ints a, Ints b) { return as32(vsubq_s16(as16(a), as16(b))); }
INLINE Ints mul16(Ints a, Ints b) { return as32(vmulq_s16(as16(a), as16(b))); }
INLINE Ints min16(Ints a, Ints b) { return as32(vminq_s16(as16(a), as16(b))); }
INLINE Ints max16(Ints a, Ints b) { return as32(vmaxq_s16(as16(a), as16(b))); }

INLINE Ints pair_products(Ints a, Ints b) {
    Ints early = vmull_s16(vget_low_s16(as16(a)), vget_low_s16(as16(b)));
    return vpaddq_s32(early, vmull_high_s16(as16(a), as16(b)));
}

#define PAIR_FOR(lane) pair_at(from + vgetq_lane_s32(places, lane))
INLINE Ints gather_pairs(const int16_t *from, Ints places) {
    const int32_t pairs[LANES] = {PAIR_FOR(0), PAIR_FOR(1), PAIR_FOR(2), PAIR_FOR(3)};
    return vld1q_s32(pairs);
}

INLINE void store_two(int16_t *to, Ints ac, Ints bd) {
    vst1q_s16(to, as16(vzip1q_s32(ac, bd)));
    vst1q_s16(to + 8, as16(vzip2q_s32(ac, bd)));
}

INLINE void store_interleaved(int16_t *to, Ints a, Ints b, Ints c, Ints d) {
    store_two(to, vzip1q_s32(a, c), vzip1q_s32(b, d));
    store_two(to + 16, vzip2q_s32(a, c), vzip2q_s32(b, d));
}

INLINE Ints splat32(int32_t value) { return vdupq_n_s32(value); }
INLINE Ints load32(const int32_t *from) { return vld1q_s32(from); }
INLINE Ints load_widened(const int16_t *from) { return vmovl_s16(vld1_s16(from)); }
INLINE void store_narrowed(int16_t *to, Ints a) { vst1_s16(to, vmovn_s32(a)); }
INLINE Ints and32(Ints a, Ints b) { return vandq_s32(a, b); }
INLINE Ints or32(Ints a, Ints b) { return vorrq_s32(a, b); }
INLINE Ints min32(Ints a, Ints b) { return vminq_s32(a, b); }
INLINE Ints max32(Ints a, Ints b) { return vmaxq_s32(a, b); }
INLINE int32_t total32(Ints a) { return vaddvq_s32(a); }
#define SHIFT_LEFT vshlq_n_s32
#define SHIFT_RIGHT vshrq_n_s32

INLINE void store32(int32_t *to, Ints a) { vst1q_s32(to, a); }
INLINE Ints splat64(int64_t value) { return vreinterpretq_s32_s64(vdupq_n_s64(value)); }
INLINE Ints add32(Ints a, Ints b) { /* unsigned, as GCC takes signed lanes never to wrap */
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

INLINE Floats splatf(float value) { return vdupq_n_f32(value); }
INLINE Floats loadf(const float *from) { return vld1q_f32(from); }
INLINE void storef(float *to, Floats a) { vst1q_f32(to, a); }
INLINE Floats addf(Floats a, Floats b) { return vaddq_f32(a, b); }
INLINE Floats mulf(Floats a, Floats b) { return vmulq_f32(a, b); }
INLINE Floats minf(Floats a, Floats b) { return vminq_f32(a, b); }
INLINE Floats maxf(Floats a, Floats b) { return vmaxq_f32(a, b); }
INLINE Floats rootf(Floats a) { return vsqrtq_f32(a); }
INLINE Floats to_floats(Ints a) { return vcvtq_f32_s32(a); }
INLINE Ints truncated(Floats a) { return vcvtq_s32_f32(a); }
