# auto: for specimens that are not faces, unless it does harm or training is cut very short.
# Or true, or false
train: auto
reach: 1.0            # multiplies how far each point is looked for, which its error sets
after: 3              # the most stages before it, where model.adapt would make the later ones very fine
steps: null           # by default 0.9 to 2.7 times model.steps, by the number of landmarks
batch: 64             # patches at each step
width: 64             # channels, a multiple of 8
learning_rate: 0.03
