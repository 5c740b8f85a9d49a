"""The files of labelling tools: one reader for each format, and what puts their boxes on the images."""
