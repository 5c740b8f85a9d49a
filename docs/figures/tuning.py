import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skimgfund as sg

digits = load_digits()
sides, orientations = [1, 2, 3, 4], [2, 4, 9]
model = Pipeline(
    [("features", sg.GradientHistogramTransformer()), ("lda", sg.FisherLDA())]
)
choices = {
    "features__grid": [(side, side) for side in sides],
    "features__n_orientations": orientations,
}
search = GridSearchCV(model, choices, cv=3).fit(
    digits.images[:300], digits.target[:300]
)
scores = np.reshape(search.cv_results_["mean_test_score"], (len(sides), -1))

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), width_ratios=[1, 1.3])
sg.plot.image_grid(digits.images[:12] / 16, digits.target[:12], n_columns=4, ax=left)
right.plot(sides, scores, marker="o", label=orientations)
right.set(xlabel="Cells a side", ylabel="Cross-validated accuracy", xticks=sides)
right.legend(title="Orientations")
