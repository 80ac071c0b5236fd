train: null       # a label file or folder, or a list of them
test: null        # scored once, at the end; by default the labels' own test split, if any
format: null      # by default, from the suffix
images: null      # the photos' folder, if it is not the label file's
y_up: false       # CSV: y counts from the bottom of the photo
label: null       # CVAT, COCO, DeepLabCut: the label, category or individual to read
unlabelled_hidden: true  # an empty point is hidden where its format means that. Or false, or always
skip_missing: false  # leave out the labels of photos that are not found
rescale: false    # move labels that were made at another size onto their photos
ignore_sizes: false  # or take such labels as they are
by_position: false  # pair landmarks in order where two sets of names differ
accept_predictions: false  # take predictions that nobody has confirmed for labels
page: null        # of photos that have several pages, from 0
scheme: null      # by default recognised: ibug68, wflw98, cofw29, aflw21, aflw19 or custom
mirror: auto      # auto: the scheme's, or by names if not a face. none. names: pair left and right. Or a list, from 0
groups: null      # such as {tip:[0,1,2]}
points: null      # train on some groups, names or numbers, such as eyes
boxes: auto       # labels, points (tight round them), photo (all of it) or pose (from a finder)
specimen: null    # a regular expression: photos whose names give one match are one specimen
close_frames: 30  # a video's frames that are this close stay on one side of a split
validation: null  # the share held out; by default the labels' own val split, or else 5 to 10 %
folds: 0          # also cross-validate, with this many folds
yaw: null         # use only faces with a yaw in this range, such as [-30,30]
scale: null       # your units per pixel, for errors, where the labels have none
unit: null        # their name, such as mm
within: null      # give the share of points within these distances, such as [2,4]
memory_gb: 1.0    # the cap on stored training samples
