"""Print the head pose of every face in a folder: python photo_folder.py FOLDER"""

import sys
from pathlib import Path

import nforest

model = nforest.load()
for path in sorted(Path(sys.argv[1]).glob("*.jpg")):
    image = nforest.read_image(path)
    found = model.find(image)
    for yaw, pitch, roll in nforest.head_pose(found):
        print(f"{path.name}: yaw {yaw:.0f}, pitch {pitch:.0f}, roll {roll:.0f}")
