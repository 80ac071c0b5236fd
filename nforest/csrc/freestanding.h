/* The little of C's library that the runtime uses, for WebAssembly that is built without one. */

/* From JavaScript's Math. Under their own names, clang would look for them in a library. */
#define IMPORTED(name) __attribute__((import_module("Math"), import_name(name)))
IMPORTED("exp") double math_exp(double);
IMPORTED("log") double math_log(double);
IMPORTED("log1p") double math_log1p(double);
IMPORTED("sin") double math_sin(double);
IMPORTED("cos") double math_cos(double);
IMPORTED("atan2") double math_atan2(double, double);
#define exp math_exp
#define log math_log
#define log1p math_log1p
#define sin math_sin
#define cos math_cos
#define atan2 math_atan2

/* Each of these is one instruction. */
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define NAN __builtin_nanf("")
#define abs __builtin_abs
#define llabs __builtin_llabs
#define fabs __builtin_fabs
#define floor __builtin_floor
#define ceil __builtin_ceil
#define rint __builtin_rint
#define sqrt __builtin_sqrt
#define memcpy __builtin_memcpy
#define memset __builtin_memset

int memcmp(const void *first, const void *second, size_t count) {
    const uint8_t *a = first, *b = second;
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i]) return a[i] - b[i];
    return 0;
}

/* Memory is handed out upwards, and goes back only with the whole instance. */
enum { PAGE = 1 << 16 };
extern char __heap_base;
static uint64_t heap_used;

/* The `size` bytes above all that is handed out, or NULL. Addresses stay under 2 GiB, as JavaScript
 * sees them as signed. */
static void *heap_top(uint64_t size) {
    uint64_t top = ((uintptr_t)&__heap_base + heap_used + 15) / 16 * 16;
    size_t wanted = (size_t)((top + size) / PAGE + 1), pages = __builtin_wasm_memory_size(0);
    if (size > INT32_MAX || top + size > INT32_MAX) return NULL;
    if (wanted > pages && __builtin_wasm_memory_grow(0, wanted - pages) == SIZE_MAX) return NULL;
    return (void *)(uintptr_t)top;
}

/* WebAssembly's memory starts as zeros. */
static void *heap_take(uint64_t size) {
    void *block = heap_top(size);
    if (block) heap_used += (size + 15) / 16 * 16;
    return block;
}

#define NF_CALLOC(count, size) heap_take((uint64_t)(count) * (size))
#define NF_FREE(block) (void)(block)
