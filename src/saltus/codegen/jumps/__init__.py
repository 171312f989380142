"""The direct method, generated for one small model: for a single path, and for paths side by side in lanes.

The generated code makes only *ordinary* steps. Before any other, it hands the path back to the kernels. Its
arithmetic and its use of random numbers are theirs, so a path is the same bit for bit with it or without.
"""
