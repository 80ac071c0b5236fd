"""Train every preset briefly on the GPU and on the CPU, and compare their errors and times.

python benchmarks/gpu.py [PRESET ...]

It needs no data. It fails if a model from the GPU is much worse than the CPU's.
"""

import argparse
import contextlib
import io
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import torch
from tabulate import tabulate

import nforest
from nforest.data.synthetic import make_stars

BRIEF = "trainer.progress=false trainer.tensorboard=false finder.train=false"
LIGHTER = {"ccl": "model.domains=4", "ccl_paper": "model.domains=4 model.samples=4000"}
WORSE = 1.5  # times the CPU's error. Short trainings differ by less


def main() -> None:
    names = {file.name for file in files("nforest.conf").joinpath("model").iterdir()}
    presets = sorted(name.removesuffix(".yaml") for name in names - {"auto.yaml"})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=presets)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--devices", nargs=2, default=["cpu", "gpu"], choices=["cpu", "gpu"])
    options = parser.parse_args()
    if "gpu" in options.devices and not torch.cuda.is_available():
        parser.error("torch sees no GPU")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        labels, test = (make_stars(Path(scratch, str(n)), n, seed=n) for n in (200, 50))
        for preset in options.presets:
            settings = (
                f"model={preset} model.steps={options.steps} {BRIEF} {LIGHTER.get(preset, '')}"
            )
            rows.append([preset])
            for turn, device in enumerate(options.devices):
                run, began = Path(scratch, f"{preset}-{turn}"), time.perf_counter()
                with contextlib.redirect_stdout(io.StringIO()):
                    model = nforest.train(
                        labels, run, *settings.split(), f"trainer.accelerator={device}"
                    )
                seconds = time.perf_counter() - began
                rows[-1] += [nforest.evaluate(model, test, find=False).distances.mean(), seconds]
    headings = [f"{device}, {unit}" for device in options.devices for unit in ("px", "s")]
    print(tabulate(rows, ["preset", *headings], floatfmt=".2f"))
    if worse := [row[0] for row in rows if not row[3] < WORSE * row[1]]:
        raise SystemExit(f"much worse on the {options.devices[1]}: {', '.join(worse)}")


if __name__ == "__main__":
    main()
