"""From a whole photo to the places, sizes and rolls of its specimens."""
