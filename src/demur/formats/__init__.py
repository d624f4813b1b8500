"""Each version of each stored format, as a type of its own, and the converters to runtime types.

A released version never changes: users' files hold it, and keys and ids are hashes of it. To store
something new, add a version and a converter from the one before.
"""
