"""What kernels work on: a model's tables, and a path with its parts.

A part holds the state of one feature and the addresses of its kernels, which are compiled apart. A model
without the feature leaves the part null, and compiles nothing for it.
"""
