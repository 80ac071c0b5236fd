"""Draw a shipped model's landmarks, then train, export and score a model on generated photos."""

import subprocess
import sys
from pathlib import Path

import nforest
from nforest.data.images import write_image
from nforest.data.synthetic import make_stars, portrait

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
photo = portrait()
write_image(
    folder / "portrait.jpg",
    nforest.draw(photo, nforest.load().find(photo)),
)
print(f"drew landmarks on {folder / 'portrait.jpg'}")

for name, count, seed in (("train", 300, 0), ("test", 50, 1)):
    stars = make_stars(folder / name, count, seed=seed)
    nforest.write_dataset(stars, folder / f"{name}.json", overwrite=True)

for command in (
    "train model=gnf_tiny model.steps=300 data.train=train.json output=run overwrite=true",
    "export run=run format=module output=stars overwrite=true",
    "evaluate test.json --model run --report report.html --overwrite",
):
    print(f"\n$ nforest {command}", flush=True)
    subprocess.run([sys.executable, "-m", "nforest", *command.split()], cwd=folder, check=True)
print(f"\nopen {folder / 'report.html'}")
