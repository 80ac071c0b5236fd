"""Export a model: python export.py run=RUN format=model|module|onnx output=PATH"""

from nforest.cli.export import main

if __name__ == "__main__":
    main()
