"""Draw each domain's mean shape, for a ccl_paper model of AFLW: python benchmarks/domains.py RUN

Above each are its share of the weight on the test faces, and their yaw, averaged by that weight.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from timing import data_folder

import nforest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--plot", default="domains.png")
    options = parser.parse_args()
    model, test = nforest.load(options.run), nforest.read_dataset(data_folder() / "aflw/test.json")
    if model.kind != "ccl_paper":
        parser.error(f"only ccl_paper's domains have mean shapes, and this is a {model.kind} model")
    means, yaw = model.spec.cascade.domain_means, np.array([face.yaw for face in test])
    weights = np.array([model.predict(face.read_image(), face.box).composition[0] for face in test])
    shares = weights.mean(0)
    yaws = yaw @ weights / weights.sum(0).clip(1e-9)
    columns = min(8, len(means))
    figure = Figure((1.25 * columns, 1.5 * len(means) / columns), layout="constrained")
    grid = figure.subplots(len(means) // columns, columns, squeeze=False)
    for axes, domain in zip(grid.flat, yaws.argsort(), strict=True):
        axes.scatter(*means[domain].T, s=6, color="black")
        for group in model.scheme.groups.values():
            axes.plot(*means[domain, group].T, linewidth=1)
        axes.set(xlim=(-0.75, 0.75), ylim=(0.75, -0.75), aspect="equal", xticks=[], yticks=[])
        axes.set_title(f"{yaws[domain]:+.0f}°, {100 * shares[domain]:.0f} %", fontsize=9)
    figure.savefig(options.plot, dpi=90)
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
