/* The vectors of plain.h in AVX-512, AVX2 or SSE2: the widest that the compiler may use. */

#if defined(__AVX512BW__) && defined(__AVX512VNNI__)
#if defined(__GNUC__) &&                                                                           \
    !defined(__clang__) /* GCC 12 warns of the undefined vectors in its header */
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

enum { LANES = 16 };
typedef __m512i Ints;
typedef __m512 Floats;
#define X86(name) _mm512_##name
#define BITS(name) _mm512_##name##_si512
#define AND_BITS _mm512_and_si512
#define OR_BITS _mm512_or_si512
#define ADD_PRODUCTS _mm512_dpwssd_epi32
#define LOAD_HALVES(from) _mm512_cvtph_ps(load_half(from))
#define REGISTERS 32
#define NARROW_FLOATS __m256
#define NARROW(name) _mm256_##name##_ps

INLINE __m256i load_half(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
INLINE Ints load8(const int8_t *from) { return _mm512_cvtepi8_epi16(load_half(from)); }
INLINE Ints load_widened(const int16_t *from) { return _mm512_cvtepi16_epi32(load_half(from)); }
INLINE Ints min32(Ints a, Ints b) { return _mm512_min_epi32(a, b); }
INLINE Ints max32(Ints a, Ints b) { return _mm512_max_epi32(a, b); }
INLINE Ints splat64(int64_t value) { return _mm512_set1_epi64(value); }

INLINE __m128i folded(Ints a) {
    const __m256i half =
        _mm256_add_epi32(_mm512_castsi512_si256(a), _mm512_extracti64x4_epi64(a, 1));
    return _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

INLINE void store_narrowed(int16_t *to, Ints a) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16(a));
}

INLINE Ints gather_pairs(const int16_t *from, Ints places) {
    return _mm512_i32gather_epi32(places, from, 2);
}

/* `gather_pairs` for places that lie in the first 31 columns of `rows` rows. Picking from whole
 * rows is quicker than a gather, as long as they are few. */
#define MOST_PICKED_ROWS 12
INLINE Ints pick_pairs(const int16_t *from, int pitch, int rows, Ints x, Ints y) {
    const Ints place = _mm512_add_epi32(x, _mm512_slli_epi32(y, 5)),
               one = _mm512_set1_epi32(1 << 16);
    const Ints places =
        _mm512_add_epi32(_mm512_add_epi32(place, one), _mm512_slli_epi32(place, 16));
    Ints pairs = _mm512_permutex2var_epi16(_mm512_loadu_si512(from), places,
                                           _mm512_loadu_si512(from + pitch));
    for (int row = 2; row < rows; row += 2) {
        from += 2 * pitch;
        const Ints later = _mm512_permutex2var_epi16(_mm512_loadu_si512(from), places,
                                                     _mm512_loadu_si512(from + pitch));
        pairs =
            _mm512_mask_mov_epi32(pairs, _mm512_cmpge_epi32_mask(y, _mm512_set1_epi32(row)), later);
    }
    return pairs;
}

/* Unpacking works within each quarter of a vector, so the quarters belong 32 values apart. */
INLINE void store_unpacked(int16_t *to, Ints a) {
    _mm_storeu_si128((__m128i *)to, _mm512_castsi512_si128(a));
    _mm_storeu_si128((__m128i *)(to + 32), _mm512_extracti32x4_epi32(a, 1));
    _mm_storeu_si128((__m128i *)(to + 64), _mm512_extracti32x4_epi32(a, 2));
    _mm_storeu_si128((__m128i *)(to + 96), _mm512_extracti32x4_epi32(a, 3));
}
#elif defined(__AVX2__)
#include <immintrin.h>

enum { LANES = 8 };
typedef __m256i Ints;
typedef __m256 Floats;
#define X86(name) _mm256_##name
#define BITS(name) _mm256_##name##_si256
#define AND_BITS _mm256_and_si256
#define OR_BITS _mm256_or_si256
#ifdef __AVXVNNI__
#define ADD_PRODUCTS _mm256_dpwssd_avx_epi32
#endif
#ifdef __F16C__
#define LOAD_HALVES(from) _mm256_cvtph_ps(load_half(from))
#endif

INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
INLINE __m128i upper_half(Ints a) { return _mm256_extracti128_si256(a, 1); }
INLINE __m128i folded(Ints a) { return _mm_add_epi32(_mm256_castsi256_si128(a), upper_half(a)); }
INLINE Ints load8(const int8_t *from) { return _mm256_cvtepi8_epi16(load_half(from)); }
INLINE Ints load_widened(const int16_t *from) { return _mm256_cvtepi16_epi32(load_half(from)); }
INLINE Ints min32(Ints a, Ints b) { return _mm256_min_epi32(a, b); }
INLINE Ints max32(Ints a, Ints b) { return _mm256_max_epi32(a, b); }
INLINE Ints splat64(int64_t value) { return _mm256_set1_epi64x(value); }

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
#define BITS(name) _mm_##name##_si128
#define AND_BITS _mm_and_si128
#define OR_BITS _mm_or_si128

INLINE Ints load_half(const void *from) { return _mm_loadl_epi64((const __m128i *)from); }
INLINE Ints folded(Ints a) { return a; }
INLINE Ints splat64(int64_t value) { return _mm_set1_epi64x(value); }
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

#ifdef __GNUC__ /* which would load a vector again for each use */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#endif

INLINE Ints load16(const int16_t *from) { return BITS(loadu)((const Ints *)from); }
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
INLINE Ints load32(const int32_t *from) { return BITS(loadu)((const Ints *)from); }
INLINE void store32(int32_t *to, Ints a) { BITS(storeu)((Ints *)to, a); }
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
