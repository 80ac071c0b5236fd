"""The twin of `render.render_torch` for the CPU, in numba.

Inner loops run along a row, in float32 or int32 and with no branch, so that they are vectorised.
"""

import numba
import numpy as np

from ...runtime.records import Array

SPACING = 8  # pixels between the nodes of a mesh
BLUR_REACH = 3
GRAIN = 1 << 16  # places at which a row's noise can start in the table
GRAIN_STEP = 7919  # from one row's place to the next


@numba.njit(cache=True, nogil=True)
def render(
    crops: Array,
    mesh: Array,
    keep: Array,
    occluders: Array,
    shifts: Array,
    blur: Array,
    tone: Array,
    noise: Array,
) -> Array:
    sides = SPACING * (mesh.shape[1] - 1), SPACING * (mesh.shape[2] - 1)
    out, grey = np.empty((len(crops), *sides), np.uint8), np.empty(sides, np.float32)
    for n in range(len(crops)):
        _warp(crops[n], mesh[n], grey)
        _occlude(crops[n - 1], keep[n], occluders[n], shifts[n], grey)
        _light(grey, shifts[n, 2], blur[n], tone[n], noise, out[n])
    return out


@numba.njit(cache=True, nogil=True)
def relight(greys: Array, shifts: Array, blur: Array, tone: Array, noise: Array) -> Array:
    out = np.empty(greys.shape, np.uint8)
    for n in range(len(greys)):
        _light(greys[n], shifts[n, 2], blur[n], tone[n], noise, out[n])
    return out


@numba.njit(cache=True, nogil=True)
def _warp(crop: Array, mesh: Array, out: Array) -> None:
    """Bilinear samples, at places that are rounded down to 1/256 of a pixel."""
    side, width, pixels = out.shape[1], np.uint32(crop.shape[1]), crop.ravel()
    xs, ys = _along_rows(mesh, 0), _along_rows(mesh, 1)
    first, one = np.float32(0), np.uint32(1)
    right, foot = np.float32(256 * crop.shape[1] - 257), np.float32(256 * len(crop) - 257)
    index, corners = np.empty(side, np.uint32), np.empty(side, np.uint32)
    across, down = np.empty(side, np.float32), np.empty(side, np.float32)
    for y in range(len(out)):
        node, share = y // SPACING, np.float32(y % SPACING / SPACING)
        for x in range(side):
            u = np.int32(min(max(first, _mix(xs[node, x], xs[node + 1, x], share)), right))
            v = np.int32(min(max(first, _mix(ys[node, x], ys[node + 1, x], share)), foot))
            index[x] = (v >> 8) * width + (u >> 8)
            across[x], down[x] = _byte(u) * np.float32(1 / 256), _byte(v) * np.float32(1 / 256)
        for x in range(side):  # the one loop that cannot be vectorised does no more than fetch
            above, below = index[x], index[x] + width
            upper = pixels[above] | pixels[above + one] << 8
            corners[x] = upper | (pixels[below] | pixels[below + one] << 8) << 16
        for x in range(side):
            top = _mix(_byte(corners[x]), _byte(corners[x] >> 8), across[x])
            bottom = _mix(_byte(corners[x] >> 16), _byte(corners[x] >> 24), across[x])
            out[y, x] = _mix(top, bottom, down[x])


@numba.njit(cache=True, nogil=True)
def _along_rows(mesh: Array, axis: int) -> Array:
    """One coordinate at every pixel of each row of nodes, in 256ths."""
    rows = np.empty((len(mesh), SPACING * (mesh.shape[1] - 1)), np.float32)
    for row in range(len(mesh)):
        for node in range(mesh.shape[1] - 1):
            left, right = mesh[row, node, axis], mesh[row, node + 1, axis]
            for step in range(SPACING):
                place = _mix(left, right, np.float32(step / SPACING))
                rows[row, SPACING * node + step] = np.float32(256) * place
    return rows


@numba.njit(cache=True, nogil=True)
def _mix(first: float, second: float, share: float) -> float:
    return first + (second - first) * share


@numba.njit(cache=True, nogil=True)
def _byte(value: int) -> np.float32:
    return np.float32(np.int32(value & 255))


@numba.njit(cache=True, nogil=True)
def _occlude(other: Array, keep: Array, occluder: Array, shifts: Array, grey: Array) -> None:
    x0, y0, wide, tall, roundness, slide, base, gain, stripes, dx, dy = occluder
    side = grey.shape[1]
    for y in range(len(grey)):
        node, share = y // SPACING, y % SPACING / SPACING
        line, row = other[(shifts[1] - y) % len(other)], grey[y]
        left = _pixel(_mix(keep[node, 0], keep[node + 1, 0], share), side)
        right = _pixel(_mix(keep[node, 1], keep[node + 1, 1], share), side)
        _cover(line, shifts[0], np.float32(0), np.float32(1), row[:left])
        _cover(line, shifts[0] + right, np.float32(0), np.float32(1), row[right:])
        down = np.float64(y - y0)
        if abs(down) < tall:
            half, middle = wide * np.sqrt(1 - roundness * (down / tall) ** 2), x0 + slide * down
            left, right = _pixel(middle - half, side), _pixel(middle + half, side)
            _cover(line, shifts[0] + left, base, gain, row[left:right])
            if stripes > 0:
                for x in range(left, right):
                    row[x] += stripes * np.sin(dx * x + dy * y)


@numba.njit(cache=True, nogil=True)
def _pixel(place: float, side: int) -> int:
    return min(max(int(np.ceil(place)), 0), side)


@numba.njit(cache=True, nogil=True)
def _cover(line: Array, first: int, base: float, gain: float, out: Array) -> None:
    """Fill `out` from `line`, which repeats."""
    while len(out):
        part = line[first % len(line) :][: len(out)]
        for x in range(len(part)):
            out[x] = base + gain * np.float32(part[x])
        first, out = 0, out[len(part) :]


@numba.njit(cache=True, nogil=True)
def _light(grey: Array, grain: int, blur: Array, tone: Array, noise: Array, out: Array) -> None:
    """Blur down the columns into one line, then along it, and map the tone."""
    side, (b0, b1, b2, b3), (lift, gain, curve, strength) = grey.shape[1], blur, tone
    line, lift = np.empty(side + 2 * BLUR_REACH, np.float32), lift + np.float32(0.5)
    for y in range(len(grey)):
        up1, up2, up3 = grey[max(y - 1, 0)], grey[max(y - 2, 0)], grey[max(y - 3, 0)]
        last, own = len(grey) - 1, grey[y]
        down1, down2, down3 = grey[min(y + 1, last)], grey[min(y + 2, last)], grey[min(y + 3, last)]
        for x in range(side):
            near = own[x] * b0 + (up1[x] + down1[x]) * b1
            line[x + 3] = near + (up2[x] + down2[x]) * b2 + (up3[x] + down3[x]) * b3
        for x in range(3):
            line[x], line[side + 3 + x] = line[3], line[side + 2]
        grains = noise[(grain + y * GRAIN_STEP) % GRAIN :]
        for x in range(side):
            value = line[x + 3] * b0 + (line[x + 2] + line[x + 4]) * b1
            value = value + (line[x + 1] + line[x + 5]) * b2 + (line[x] + line[x + 6]) * b3
            value = (value * curve + gain) * value + grains[x] * strength + lift
            out[y, x] = np.int32(min(max(np.float32(0), value), np.float32(255)))
