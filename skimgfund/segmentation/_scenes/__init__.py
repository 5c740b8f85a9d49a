"""From an image to its regions. `steps.py` has the path, and the files beside it what the perceptual default adds."""
