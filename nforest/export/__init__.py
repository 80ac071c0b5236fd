"""Write a model as a file, as a numpy-only module or as ONNX, and check what was written."""
