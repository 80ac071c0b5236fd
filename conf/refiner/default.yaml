# auto: for specimens that are not faces, unless it does harm or training is cut very short.
# Or true, or false
train: auto
reach: 1.0            # multiplies how far each point is looked for, which its error sets
after: 3              # the most stages before it, where model.adapt would make the later ones very fine
steps: null           # by default 2 to 2.7 times model.steps, by the number of landmarks
batch: 64             # patches at each step
width: null           # channels, a multiple of 8; by default 64, or 32 for up to 6 landmarks
learning_rate: 0.03
