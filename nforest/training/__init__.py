"""From labels to a model file: scenes, Lightning stages, freezing and the run folder."""
