"""Sum up a video's tracking without labels: lost frames, doubts, jumps and possible swaps.

It works on the rows of `nforest track`'s table, which a resumed job has too. It holds one byte for
each frame, and nothing else that grows with the video.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np

from ..data.video import Frame, Video
from ..drawing import CUTOFF
from ..runtime.frames import as_complex
from ..runtime.records import Array
from ..runtime.scheme import Scheme

KINDS = ("lost", "swap", "jump", "doubt", "patched")  # what may be wrong with a frame
_BIT = {kind: 1 << place for place, kind in enumerate(KINDS)}
_FRAME, _SECONDS, _ID, _POINTS = 0, 1, 2, 4  # columns of a row

# Distances are shares of the specimen's length.
JUMP = 0.3  # how far a point goes in one frame, beside its body; up to twice that if it often does
LEAP = 1.0  # how far a whole body does
NEAR = 0.4  # how near two bodies' centres come before their ids are in doubt
DOUBT = 0.5  # the mean likelihood under which a shape is doubtful
_RETURN = 120  # frames within which an id that comes back was lost, and did not leave
_PAUSE = 30  # frames without a suspicion that part two possible swaps
_CHUNK = 100  # frames that are worked on at a time
_COLUMNS, _PATH, _EACH = 240, 3000, 3  # the most: columns of time, places, and moments of a kind


@dataclass(frozen=True)
class Moment:
    """A frame to look at. `rows` are its shapes, and `moves` the (n, 2) complex ends of jumps."""

    kind: str
    frame: int
    severity: float
    rows: Array
    moves: Array = field(default_factory=lambda: np.empty((0, 2), complex))


@dataclass(frozen=True)
class Summary:
    """What one video's tracking came to.

    Attributes:
        name: The video's, without its folder.
        flags: (frames,) a bit for each of `KINDS`.
        likelihood: (L, columns) each point's mean over time; NaN where nothing was tracked.
        means, low, jumps: (L,) each point's mean likelihood, the percent of it that is under
            `CUTOFF`, and its number of jumps.
        path: Rows of frame, id, and the centre's x and y, for every `path_step`th frame.
        moments: The worst frames of each kind.
        kept: Frames that were at hand and are likely to be shown, so that they need no decoding.
    """

    name: str
    scheme: Scheme
    flags: Array
    ids: int
    likelihood: Array
    means: Array
    low: Array
    jumps: Array
    path: Array
    path_step: int
    moments: list[Moment]
    kept: list[Frame]

    def marked(self, kind: str) -> Array:
        """(frames,) whether each frame has one of `KINDS`."""
        return np.asarray(self.flags & _BIT[kind] > 0)

    def figures(self) -> dict[str, float | None]:
        """The frames of each kind, but for `swap` its episodes, and those of any to `check`."""
        counts = {kind: int(self.marked(kind).sum()) for kind in KINDS}
        counts |= {"swap": len(_runs(self.marked("swap"), _PAUSE)), "ids": self.ids}
        counts |= {"frames": len(self.flags), "check": int(np.count_nonzero(self.flags))}
        return {**counts, "likelihood": float(self.means.mean()) if self.ids else None}

    def line(self) -> str:
        figures = self.figures()
        frames, mean = len(self.flags), figures["likelihood"]
        parts = [f"{percent(figures['lost'] or 0, frames)} lost"]
        parts += [f"mean likelihood {mean:.2f}"] if mean is not None else []
        nouns = {"ids": "id", "jump": "jump", "swap": "possible swap"}
        nouns |= {"patched": "patched frame"} if figures["patched"] else {}
        parts += [f"{figures[k]} {noun}{'s' * (figures[k] != 1)}" for k, noun in nouns.items()]
        return f"{frames} frame{'s' * (frames != 1)}: {', '.join(parts)}"


def percent(count: float, total: int) -> str:
    """A few frames of many never read as none, nor all but a few as all."""
    share = 100 * count / max(total, 1)
    return f"{np.clip(share, 0.1, 99.9):.1f} %" if 0 < share < 100 else f"{share:.0f} %"


class Tally:
    """Takes a video's frames in order. `count` is the number of specimens, if that is known."""

    def __init__(self, scheme: Scheme, count: int | None = None) -> None:
        self._scheme, self._count, size = scheme, count, len(scheme)
        self._flags = bytearray()
        self._waiting: list[str] = []
        self._done = 0  # frames
        self._last = np.empty((0, _POINTS + 4 * size))  # the last row of each id that may return
        self._ids = 0
        self._sums, self._shapes = np.zeros((_COLUMNS, size)), np.zeros(_COLUMNS)
        self._low, self._jumps = np.zeros(size), np.zeros(size, int)
        self._path = np.empty((0, 4))
        self._width = self._path_step = 1  # frames to a column of time, and to a place on a path
        self._moments: defaultdict[str, list[Moment]] = defaultdict(list)
        self._kept: list[Frame] = []
        self._least = np.inf

    def add(self, index: int, rows: list[str], frame: Frame | None = None) -> None:
        """Frames that are passed over could not be decoded, and are lost."""
        self._flags += bytes([_BIT["lost"]]) * (index - len(self._flags))
        found = [row for row in rows if row.split(",", _POINTS + 1)[_POINTS] != "NaN"]
        self._flags.append(_BIT["lost"] * (len(found) < (self._count or 1)))
        self._waiting += found
        if frame and found:
            self._keep(frame, found)
        if len(self._flags) - self._done >= _CHUNK:
            self._work()

    def summary(self, video: Video) -> Summary:
        self._work()
        flags, none = np.array(self._flags, np.uint8), self._last[:0]
        for span in video.patched:
            flags[span.start : span.stop] |= _BIT["patched"]
        moments = dict(self._moments)
        for kind in ("lost", "patched"):
            runs = _runs(flags & _BIT[kind] > 0, 1)
            longest = runs[np.argsort(runs[:, 0] - runs[:, 1], kind="stable")[:_EACH]].tolist()
            moments[kind] = [Moment(kind, start, stop - start, none) for start, stop in longest]
        columns, shapes = -(-len(flags) // self._width), max(self._shapes.sum(), 1)
        over_time = self._sums.T / np.where(self._shapes, self._shapes, np.nan)
        return Summary(
            PurePath(video.name).name,
            self._scheme,
            flags,
            self._ids,
            over_time[:, :columns],
            self._sums.sum(0) / shapes,
            100 * self._low / shapes,
            self._jumps,
            self._path,
            self._path_step,
            _in_turn([moments.get(kind, []) for kind in KINDS]),
            self._kept,
        )

    def _keep(self, frame: Frame, rows: list[str]) -> None:
        """Every page shows the first frame and the least likely, and most show no other."""
        columns = slice(_POINTS + 3 * len(self._scheme), _POINTS + 4 * len(self._scheme))
        total = min(sum(map(float, row.split(",")[columns])) for row in rows)
        if total < self._least:
            self._least, self._kept = total, [(self._kept or [frame])[0], frame]

    def _work(self) -> None:
        waiting, self._waiting, self._done = self._waiting, [], len(self._flags)
        self._widen()
        if not waiting:
            return
        new = np.loadtxt(waiting, delimiter=",", usecols=range(self._last.shape[1]), ndmin=2)
        chunk = _Chunk(self._last, new, len(self._scheme), bool(self._count))
        self._gather(chunk)
        for start, stop in chunk.gaps():
            self._mark("lost", np.arange(start, stop))
        jumped, swaps = chunk.jumps(), chunk.swaps()
        self._jumps += np.count_nonzero(jumped, axis=0)
        doubts = 1 - chunk.likelihood[chunk.new].mean(1)
        self._note(chunk, "doubt", doubts, doubts > 1 - DOUBT)
        if jumped.any():
            self._note(chunk, "jump", jumped.max(1), jumped.any(1), jumped > 0)
        if swaps.any():
            self._note(chunk, "swap", swaps, swaps > 0)
        self._last = chunk.last_rows()

    def _widen(self) -> None:
        while len(self._flags) > _COLUMNS * self._width:
            self._width *= 2
            for sums in (self._sums, self._shapes):
                sums[:] = np.concatenate([sums[::2] + sums[1::2], 0 * sums[::2]])

    def _gather(self, chunk: "_Chunk") -> None:
        frames, likelihood = chunk.frames[chunk.new], chunk.likelihood[chunk.new]
        columns, firsts, counts = np.unique(
            frames // self._width, return_index=True, return_counts=True
        )
        self._sums[columns] += np.add.reduceat(likelihood, firsts)
        self._shapes[columns] += counts
        self._low += (likelihood < CUTOFF).sum(0)
        self._ids += int((chunk.before < 0).sum())
        ids, centres = chunk.rows[chunk.new, _ID], chunk.centres[chunk.new]
        path = np.vstack([self._path, np.c_[frames, ids, centres.real, centres.imag]])
        while len(path := path[path[:, 0] % self._path_step == 0]) > _PATH + len(chunk.rows):
            self._path_step *= 2
        self._path = path

    def _mark(self, kind: str, frames: Array) -> None:
        np.frombuffer(self._flags, np.uint8)[frames] |= _BIT[kind]

    def _note(
        self, chunk: "_Chunk", kind: str, severity: Array, bad: Array, moved: Array | None = None
    ) -> None:
        """Mark the frames of the `bad` new rows, and keep the worst if it is among the video's."""
        frames, worst = chunk.frames[chunk.new], int(severity.argmax())
        self._mark(kind, frames[bad])
        ends = np.c_[chunk.places[chunk.before[worst]], chunk.places[chunk.new][worst]]
        moves = ends[:0] if moved is None else ends[moved[worst]]
        rows = chunk.rows[chunk.frames == frames[worst]]
        moment = Moment(kind, int(frames[worst]), float(severity[worst]), rows, moves)
        kept = sorted([*self._moments[kind], moment], key=lambda one: -one.severity)
        self._moments[kind] = kept[:_EACH]


class _Chunk:
    """Some frames' rows, after the last rows of the ids from before them.

    `before` holds, for each `new` row, the last earlier row of its id, or -1.
    """

    def __init__(self, last: Array, new: Array, size: int, counted: bool) -> None:
        self.rows, self.new, self._counted = np.vstack([last, new]), slice(len(last), None), counted
        self.frames = self.rows[:, _FRAME].astype(int)
        points, _, self.likelihood = np.split(self.rows[:, _POINTS:], [2 * size, 3 * size], axis=1)
        self.places = as_complex(points.reshape(-1, size, 2))
        self.centres = self.places.mean(1)
        self._lengths = np.maximum(2 * abs(self.places - self.centres[:, None]).max(1), 8)
        _, times = np.unique(self.frames, return_inverse=True)
        _, tracks = np.unique(self.rows[:, _ID], return_inverse=True)
        grid = np.full((times.max() + 2, tracks.max() + 1), -1)  # a row for each frame and id
        grid[times + 1, tracks] = np.arange(len(self.rows))
        self._latest = np.maximum.accumulate(grid)
        times, self._tracks = times[self.new], tracks[self.new]
        self._beside, self._earlier = grid[times + 1], self._latest[times]
        self.before = self._latest[times, self._tracks]
        self._since = np.where(self.before < 0, 0, self.frames[self.new] - self.frames[self.before])

    def last_rows(self) -> Array:
        rows = np.sort(self._latest[-1])
        return np.asarray(
            self.rows[rows[self._counted | (self.frames[rows] >= self.frames[-1] - _RETURN)]]
        )

    def gaps(self) -> list[tuple[int, int]]:
        """The spans of frames that an id was absent for, before it came back."""
        back = (self._since > 1) & (self._since <= _RETURN)
        starts, stops = self.frames[self.before[back]] + 1, self.frames[self.new][back]
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    def jumps(self) -> Array:
        """(n, L) how far each point jumped since the frame before, or 0 if it did not.

        Only a point that is over the cutoff at both ends counts: a lab's filter drops the others.
        """
        lengths = np.maximum(self._lengths[self.new], self._lengths[self.before])
        steps = (self.places[self.new] - self.places[self.before]) / lengths[:, None]
        body = np.median(steps.real, 1) + 1j * np.median(steps.imag, 1)
        own = np.minimum(abs(steps - body[:, None]), abs(steps)) * (self._since == 1)[:, None]
        far = own > np.clip(6 * own.mean(0), JUMP, 2 * JUMP)  # a running leg is no fault
        far |= (abs(body) > LEAP)[:, None]
        trusted = np.minimum(self.likelihood[self.new], self.likelihood[self.before]) >= CUTOFF
        return np.where(far & trusted & (self._since == 1)[:, None], abs(steps), 0)

    def swaps(self) -> Array:
        """(n,) how far each row's id is in doubt: 0 if it is not, and up to 1 for a body that
        overlaps another. It is 2 for one that is where another was, and not where it was itself."""
        own, lengths = self.centres[self.new, None], self._lengths[self.new, None]
        others = np.arange(self._beside.shape[1]) != self._tracks[:, None]
        gaps = abs(self.centres[self._beside] - own) / (NEAR * lengths)
        overlap = np.where(others & (self._beside >= 0), 1 - gaps, 0).max(1).clip(0)
        ago = self.frames[self.new, None] - self.frames[self._earlier]
        others &= (self._earlier >= 0) & (self._counted | (ago <= _RETURN))
        theirs = abs(self.centres[self._earlier] - own)
        step = abs(self.centres[self.before, None] - own)
        traded = (self.before >= 0)[:, None] & (step > NEAR * lengths) & (theirs < step / 2)
        # An id that begins where another has ended is likely to be the same specimen.
        renamed = (self.before < 0)[:, None] & (self._beside < 0)
        return np.where(
            (others & (traded | (renamed & ~np.bool_(self._counted)))).any(1), 2, overlap
        )


def _runs(marked: Array, pause: int) -> Array:
    """(n, 2) starts and stops of the runs of true frames that `pause` false ones part."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    parted = edges[1:, 0] - edges[:-1, 1] >= pause
    firsts, lasts = np.r_[True, parted][: len(edges)], np.r_[parted, True][: len(edges)]
    return np.c_[edges[firsts, 0], edges[lasts, 1]]


def _in_turn(kinds: list[list[Moment]]) -> list[Moment]:
    """The worst of each kind, and then the next worst. No two of a kind show the same moment."""
    chosen: list[Moment] = []
    for rank in range(_EACH):
        for moment in (own[rank] for own in kinds if rank < len(own)):
            mild = moment.kind == "doubt" and rank > 0 and moment.severity <= 1 - DOUBT
            reach = (_PAUSE if one.kind == moment.kind else 1 for one in chosen)
            shown = (
                abs(one.frame - moment.frame) < r for one, r in zip(chosen, reach, strict=True)
            )
            if not (mild or any(shown)):
                chosen.append(moment)
    return chosen
