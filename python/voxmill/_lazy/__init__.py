"""Voxels that Python supplies to the engine a block at a time: lazy arrays, and vendors' files."""
