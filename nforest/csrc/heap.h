/* Blocks of zeroed memory that are freed together. Define both macros to use another allocator. */

#ifndef NF_CALLOC
#define NF_CALLOC calloc
#define NF_FREE free
#endif

enum { ALIGNMENT = 64 };

typedef struct Heap {
    void *newest; /* each block starts with the address of the one before */
    int exhausted;
} Heap;

/* NULL once any request has failed, so that a caller need check only at the end. */
static void *reserve(Heap *heap, uint64_t count, size_t size) {
    char *block = NULL;
    if (!heap->exhausted && count < (SIZE_MAX / 2) / size)
        block = (char *)NF_CALLOC((size_t)count * size + sizeof(void *) + ALIGNMENT, 1);
    if (!block) {
        heap->exhausted = 1;
        return NULL;
    }
    memcpy(block, &heap->newest, sizeof(void *));
    heap->newest = block;
    block += sizeof(void *);
    return block + (ALIGNMENT - (uintptr_t)block % ALIGNMENT) % ALIGNMENT;
}

#define RESERVE(heap, type, count) ((type *)reserve(heap, (uint64_t)(count), sizeof(type)))

static void release(Heap heap) {
    while (heap.newest) {
        void *block = heap.newest;
        memcpy(&heap.newest, block, sizeof(void *));
        NF_FREE(block);
    }
}
