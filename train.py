"""Train a model: python train.py model=gnf data.train=LABELS output=RUN"""

from nforest.cli.train import main

if __name__ == "__main__":
    main()
