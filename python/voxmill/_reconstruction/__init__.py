"""The functions of tomography that take arrays of sinograms."""
