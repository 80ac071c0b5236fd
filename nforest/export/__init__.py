"""Write a model as a file, a numpy-only module, C, an npm package or ONNX, and check it."""
