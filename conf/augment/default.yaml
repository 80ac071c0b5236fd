balance: 0.0      # draw a photo in proportion to its distance from the mean shape, to this power
# Starting shapes
rotation: 0.15    # deviation, in radians
scale: 0.06       # deviation of the logarithm
shift: 0.04       # deviation, in box sizes
loose: 0.3        # the share of boxes as other detectors draw them: wider, or with the forehead
rolled: 0.15      # the share turned by up to 50 degrees more
borrowed: 0.6     # from stage 2, the share that borrow part of another sample's error
starts: 2         # starts in each augmented crop
# Geometry
stretch: 0.07     # deviation of aspect and shear
bend: 0.012       # deviation of a smooth random field, in box sizes
turned: 0.4       # faces with 68 points or with depth: the share turned out of the plane
limbs: 1.0        # specimens in any pose: points swing on their own, by this times their spread in the labels
yaw: 25           # by up to this many degrees
pitch: 12
# Points that turn out of sight stay on the outline, or are projected. By default, as for init, or outline.
hidden_points: null
# Looks
occluded: 0.35    # the share with a pasted patch
# or varied: also round, slanted, thin and plain ones. Or lifelike: also striped, and worn as masks.
# With lifelike ones, faces of 68 or 478 points also get drawn masks, glasses, hats and hands
occluders: squares
marks_hidden: false # learn visibility from the points that patches and turns hide
blurred: 0.3
contrast: 0.45    # the least that is left of it
noise: 8          # the largest deviation, in grey levels
