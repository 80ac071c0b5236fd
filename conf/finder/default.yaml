# auto: for specimens in boxes, unless they are faces, which share the shipped finder.
# Or true; false; or only, for a finder alone, from labels that need no points
train: auto
any_heading: null     # always search every way round; by default, if the labels face every way
roll: 52              # degrees to each side of upright that one scan answers for
mirror: true          # learn from mirror images too, if the labels are boxes or have a mirror map
smallest: null        # the width in pixels that a search goes down to; by default, from the labels
unlabelled: 0.0       # the share of its worst mistakes that may be specimens which the labels missed
obscured: 1.0         # times the usual share of samples that training cuts, covers or blurs

steps: null           # of the verifier; by default, as many as a stage has
round_steps: null     # for a long training: look for new mistakes after each round of this many
batch: null           # its crops at each step; by default 3/8 of model.batch. The scanner sees a sixth
scanner_effort: 1.0   # multiplies steps for the scanner. With init, 0 keeps the scanner as it is
scanner_width: 32     # channels, a multiple of 8
verifier_width: 64
learning_rate: 0.05
scans: null           # of each photo for mistakes; by default 1 to 12, by the steps and the photos
