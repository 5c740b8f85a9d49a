"""One point inside each cell of three micrographs from a course of Sorbonne Université.

The points are model-labelled, from the pictures alone. Cells that the frame cuts to a sliver have none.
"""

import numpy as np

# Rows and columns, as "row,col".
_POINTS = {
    "seiche": """
        20,10 17,50 17,95 27,137 22,175 15,217 17,247 77,10 100,57 67,140 62,185 50,222 95,225 107,142 102,182 110,97
        120,12 142,50 135,95 140,135 140,182 137,222 180,12 180,50 167,92 180,137 180,177 182,220 220,50 217,97
        222,140 222,175 205,242 240,10 235,222 247,192 70,252 127,250
    """,
    "muscle": """
        22,13 25,42 5,60 25,76 6,93 7,125 47,105 30,140 7,166 35,162 22,195 41,211 10,243 38,241 60,250 67,215 65,185
        80,155 73,130 75,86 57,61 72,22 86,226 80,243 110,187 117,211 147,217 140,235 182,243 200,221 220,247 237,227
        236,202 236,185 217,162 190,195 192,138 160,178 147,152 120,133 97,108 112,81 115,38 112,5 141,7 155,17 157,47
        157,79 152,108 178,62 187,80 200,103 197,47 175,16 212,17 231,52 216,83 233,106 242,135 246,77 247,27 160,131
    """,
    "prisme": """
        37,17 5,37 40,57 37,90 7,105 28,115 15,137 10,167 17,202 3,240 25,245 31,181 37,227 52,162 55,130 62,107
        65,212 53,243 82,250 100,197 95,162 105,132 90,87 102,35 77,6 142,18 157,43 180,17 195,56 155,80 122,98
        122,116 157,117 152,140 140,162 120,180 110,243 142,240 165,210 183,138 197,115 212,80 225,32 205,170 197,245
        230,225 240,117 246,75 251,52 221,141 236,150 250,158 251,182
    """,
}
POINTS = {name: np.array([pair.split(",") for pair in text.split()], int) for name, text in _POINTS.items()}


def cells_alone(name, labels):
    """Count the points that share their region with no other, and the regions off the frame that hold no point."""
    n_points = np.bincount(labels[tuple(POINTS[name].T)], minlength=labels.max() + 1)
    inner = np.setdiff1d(labels, np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]))
    return np.count_nonzero(n_points == 1), np.count_nonzero(n_points[inner] == 0)
