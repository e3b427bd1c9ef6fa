"""Template matching: templates, rotations, searches and their picks."""
