/* The vectors of simd_plain.h in AVX2, or in SSE2 where the compiler may not use that. */

#ifdef __AVX2__
#include <immintrin.h>

enum { LANES = 8 };
typedef __m256i Ints;
typedef __m256 Floats;
#define X86(name) _mm256_##name
#define LOAD_BITS _mm256_loadu_si256
#define AND_BITS _mm256_and_si256
#define OR_BITS _mm256_or_si256

INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
INLINE __m128i upper_half(Ints a) { return _mm256_extracti128_si256(a, 1); }
INLINE __m128i folded(Ints a) { return _mm_add_epi32(_mm256_castsi256_si128(a), upper_half(a)); }
INLINE Ints load8(const int8_t *from) { return _mm256_cvtepi8_epi16(load_half(from)); }
INLINE Ints load_widened(const int16_t *from) { return _mm256_cvtepi16_epi32(load_half(from)); }
INLINE Ints min32(Ints a, Ints b) { return _mm256_min_epi32(a, b); }
INLINE Ints max32(Ints a, Ints b) { return _mm256_max_epi32(a, b); }

INLINE void store_narrowed(int16_t *to, Ints a) {
    _mm_storeu_si128((__m128i *)to, _mm_packs_epi32(_mm256_castsi256_si128(a), upper_half(a)));
}

INLINE Ints gather_pairs(const int16_t *from, Ints places) {
    return _mm256_i32gather_epi32((const int *)(const void *)from, places, 2);
}

/* Unpacking works within each half of a vector, so the upper halves belong after all the lower. */
INLINE void store_unpacked(int16_t *to, Ints a) {
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128(a));
    _mm_storeu_si128((__m128i *)(to + 32), upper_half(a));
}
#else
#include <emmintrin.h>

enum { LANES = 4 };
typedef __m128i Ints;
typedef __m128 Floats;
#define X86(name) _mm_##name
#define LOAD_BITS _mm_loadu_si128
#define AND_BITS _mm_and_si128
#define OR_BITS _mm_or_si128

INLINE Ints load_half(const void *from) { return _mm_loadl_epi64((const __m128i *)from); }
INLINE Ints folded(Ints a) { return a; }
INLINE void store_unpacked(int16_t *to, Ints a) { _mm_storeu_si128((Ints *)to, a); }

INLINE Ints load8(const int8_t *from) {
    return _mm_srai_epi16(_mm_unpacklo_epi8(load_half(from), load_half(from)), 8);
}

INLINE Ints load_widened(const int16_t *from) {
    return _mm_srai_epi32(_mm_unpacklo_epi16(load_half(from), load_half(from)), 16);
}

INLINE Ints chosen(Ints mask, Ints a, Ints b) {
    return _mm_or_si128(_mm_and_si128(mask, a), _mm_andnot_si128(mask, b));
}

INLINE Ints min32(Ints a, Ints b) { return chosen(_mm_cmplt_epi32(a, b), a, b); }
INLINE Ints max32(Ints a, Ints b) { return chosen(_mm_cmpgt_epi32(a, b), a, b); }

INLINE void store_narrowed(int16_t *to, Ints a) {
    _mm_storel_epi64((Ints *)to, _mm_packs_epi32(a, a));
}

INLINE Ints gather_pairs(const int16_t *from, Ints places) {
    int32_t at[LANES];
    _mm_storeu_si128((Ints *)at, places);
    return _mm_setr_epi32(pair_at(from + at[0]), pair_at(from + at[1]), pair_at(from + at[2]),
                          pair_at(from + at[3]));
}
#endif

#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
#define ADD_PRODUCTS _mm256_dpwssd_epi32
#ifdef __GNUC__
#define WIDE_PRODUCTS _mm512_dpwssd_epi32
/* The masked forms, because GCC 12 warns of the undefined vector in the plain ones. */
INLINE __m512i joined(Ints a, Ints b) {
    return _mm512_maskz_inserti64x4(0xFF, _mm512_castsi256_si512(a), b, 1);
}
INLINE Ints half_of(__m512i a, int upper) {
    return upper ? _mm512_maskz_extracti64x4_epi64(15, a, 1)
                 : _mm512_maskz_extracti64x4_epi64(15, a, 0);
}
#endif
#elif defined(__AVXVNNI__)
#define ADD_PRODUCTS _mm256_dpwssd_avx_epi32
#endif

#ifdef __GNUC__ /* which would load a vector again for each use */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+x"(vector))
#endif

INLINE Ints load16(const int16_t *from) { return LOAD_BITS((const Ints *)from); }
INLINE Ints splat_pair(const int16_t *from) { return X86(set1_epi32)(pair_at(from)); }
INLINE Ints add16(Ints a, Ints b) { return X86(add_epi16)(a, b); }
INLINE Ints sub16(Ints a, Ints b) { return X86(sub_epi16)(a, b); }
INLINE Ints mul16(Ints a, Ints b) { return X86(mullo_epi16)(a, b); }
INLINE Ints min16(Ints a, Ints b) { return X86(min_epi16)(a, b); }
INLINE Ints max16(Ints a, Ints b) { return X86(max_epi16)(a, b); }
INLINE Ints pair_products(Ints a, Ints b) { return X86(madd_epi16)(a, b); }

INLINE void store_interleaved(int16_t *to, Ints a, Ints b, Ints c, Ints d) {
    Ints early_ab = X86(unpacklo_epi32)(a, b), early_cd = X86(unpacklo_epi32)(c, d);
    Ints late_ab = X86(unpackhi_epi32)(a, b), late_cd = X86(unpackhi_epi32)(c, d);
    store_unpacked(to, X86(unpacklo_epi64)(early_ab, early_cd));
    store_unpacked(to + 8, X86(unpackhi_epi64)(early_ab, early_cd));
    store_unpacked(to + 16, X86(unpacklo_epi64)(late_ab, late_cd));
    store_unpacked(to + 24, X86(unpackhi_epi64)(late_ab, late_cd));
}

INLINE Ints splat32(int32_t value) { return X86(set1_epi32)(value); }
INLINE Ints load32(const int32_t *from) { return LOAD_BITS((const Ints *)from); }
INLINE Ints add32(Ints a, Ints b) { return X86(add_epi32)(a, b); }
INLINE Ints and32(Ints a, Ints b) { return AND_BITS(a, b); }
INLINE Ints or32(Ints a, Ints b) { return OR_BITS(a, b); }
#define SHIFT_LEFT X86(slli_epi32)
#define SHIFT_RIGHT X86(srai_epi32)

INLINE int32_t total32(Ints a) {
    __m128i sums = _mm_add_epi32(folded(a), _mm_shuffle_epi32(folded(a), 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0xB1)));
}

INLINE Floats splatf(float value) { return X86(set1_ps)(value); }
INLINE Floats loadf(const float *from) { return X86(loadu_ps)(from); }
INLINE void storef(float *to, Floats a) { X86(storeu_ps)(to, a); }
INLINE Floats addf(Floats a, Floats b) { return X86(add_ps)(a, b); }
INLINE Floats mulf(Floats a, Floats b) { return X86(mul_ps)(a, b); }
INLINE Floats minf(Floats a, Floats b) { return X86(min_ps)(a, b); }
INLINE Floats maxf(Floats a, Floats b) { return X86(max_ps)(a, b); }
INLINE Floats rootf(Floats a) { return X86(sqrt_ps)(a); }
INLINE Floats to_floats(Ints a) { return X86(cvtepi32_ps)(a); }
INLINE Ints truncated(Floats a) { return X86(cvttps_epi32)(a); }
