"""A module for each library that decodes image files. Each has `opened(file)`, giving a `Photo`."""
