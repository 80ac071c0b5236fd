/* Reads model.bin's little-endian numbers, and trusts none of them.
 *
 * After a fault, every number is the least that is allowed and every array is NULL.
 */

enum { DATA_VERSION = 2, HEADER_BYTES = 16, MOST_ITEMS = 1 << 30 };
static const double LARGEST = 1e12; /* far above any trained value */

typedef struct Reader {
    const uint8_t *next;
    size_t left;
    Heap heap;
    int damaged;
} Reader;

static int failed(const Reader *reader) { return reader->damaged || reader->heap.exhausted; }

static void require(Reader *reader, int condition) {
    if (!condition) reader->damaged = 1;
}

INLINE uint32_t word_at(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint32_t crc32_of(const uint8_t *bytes, size_t count) {
    uint32_t table[256], crc = 0xFFFFFFFFu;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320u : 0);
    }
    for (size_t i = 0; i < count; i++) crc = table[(crc ^ bytes[i]) & 255] ^ crc >> 8;
    return ~crc;
}

static Reader reader_of(const uint8_t *data, size_t size) {
    const Reader made = {data, size, {NULL, 0}, 0};
    return made;
}

/* The header is eight bytes of signature, the version, and a checksum of all that follows. */
static nf_status open_reader(const uint8_t *data, size_t size, Reader *reader) {
    if (size < HEADER_BYTES || memcmp(data, "nforest", 8) != 0) return NF_NOT_A_MODEL;
    if (word_at(data + 8) != DATA_VERSION) return NF_OTHER_VERSION;
    *reader = reader_of(data + HEADER_BYTES, size - HEADER_BYTES);
    return crc32_of(reader->next, reader->left) == word_at(data + 12) ? NF_OK : NF_DAMAGED_MODEL;
}

static const uint8_t *take(Reader *reader, uint64_t count, size_t size) {
    const uint8_t *bytes = reader->next;
    require(reader, count <= reader->left / size && count <= MOST_ITEMS);
    if (failed(reader)) return NULL;
    reader->next += (size_t)count * size;
    reader->left -= (size_t)count * size;
    return bytes;
}

static int read_int(Reader *reader, int least, int most) {
    const uint8_t *bytes = take(reader, 1, 4);
    int32_t value = bytes ? (int32_t)word_at(bytes) : least;
    require(reader, least <= value && value <= most);
    return failed(reader) ? least : value;
}

static double read_real(Reader *reader, double least, double most) {
    const uint8_t *bytes = take(reader, 1, 8);
    uint64_t bits = bytes ? word_at(bytes) | (uint64_t)word_at(bytes + 4) << 32 : 0;
    double value;
    memcpy(&value, &bits, sizeof value);
    require(reader, least <= value && value <= most);
    return failed(reader) ? least : value;
}

static Point read_point(Reader *reader, double bound) {
    double x = read_real(reader, -bound, bound);
    return point(x, read_real(reader, -bound, bound));
}

/* The rows of the result are `pitch` apart. */
static int8_t *read_bytes(Reader *reader, uint64_t rows, int columns, int pitch) {
    const uint8_t *bytes = take(reader, rows * columns, 1);
    int8_t *out = bytes ? RESERVE(&reader->heap, int8_t, rows * pitch) : NULL;
    for (size_t row = 0; out && row < rows; row++)
        memcpy(out + row * pitch, bytes + row * columns, columns);
    return out;
}

static const char *read_text(Reader *reader) {
    int count = read_int(reader, 0, MOST_ITEMS);
    return (const char *)read_bytes(reader, 1, count, count + 1);
}

/* Each is stored in `size` bytes, 2 or 4. */
static int32_t *read_ints(Reader *reader, uint64_t count, int size, int least, int most) {
    const uint8_t *bytes = take(reader, count, size);
    int32_t *out = bytes ? RESERVE(&reader->heap, int32_t, count) : NULL;
    for (size_t i = 0; out && i < count; i++, bytes += size) {
        out[i] = size == 2 ? (int16_t)(bytes[0] | bytes[1] << 8) : (int32_t)word_at(bytes);
        require(reader, least <= out[i] && out[i] <= most);
    }
    return out;
}

static float float_at(const uint8_t *bytes) {
    uint32_t bits = word_at(bytes);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float half_at(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31, digits = (bytes[1] & 3) << 8 | bytes[0];
    float units = exponent ? (float)(digits + 1024) * (float)(1u << (exponent - 1)) : (float)digits;
    return exponent == 31 ? HUGE_VALF : (bytes[1] & 128 ? -units : units) / (1 << 24);
}

/* Zeros follow them, up to a whole vector. */
static float *read_floats(Reader *reader, uint64_t count) {
    const uint8_t *bytes = take(reader, count, 4);
    float *out = bytes ? RESERVE(&reader->heap, float, count + LANES) : NULL;
    for (size_t i = 0; out && i < count; i++) {
        out[i] = float_at(bytes + 4 * i);
        require(reader, fabs(out[i]) < LARGEST);
    }
    return out;
}
