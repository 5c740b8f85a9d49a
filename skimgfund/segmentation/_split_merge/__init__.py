"""The two halves of split and merge: a quadtree of uniform blocks, and the joining of neighbours by a cost."""
