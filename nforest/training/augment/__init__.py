"""Augmentation, for the cascade, the finder and the refiner alike.

    crop → limbs → geometry → occlusion → lighting → augmented crop

Each step draws random numbers, and `render` turns those into pixels. `pipeline` takes the cascade's
crops through all of them. The finder and the refiner cut their own, and join at a later step.
"""
