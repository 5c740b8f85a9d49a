"""Copies of two photographs, and which of them to keep."""

import matplotlib.pyplot as plt
from PIL import Image, ImageDraw, ImageOps
from skimage import data

import skimgfund as sg

coffee = Image.fromarray(data.coffee())
cat = Image.fromarray(data.chelsea())
poster = coffee.copy()
ImageDraw.Draw(poster).text((300, 360), "GOOD MORNING", anchor="mm", font_size=60)
folder = [coffee, poster, coffee.crop((150, 20, 540, 280)), coffee.convert("L")]
folder += [cat, cat.rotate(12, Image.Resampling.BICUBIC), ImageOps.mirror(cat)]
folder += [cat.reduce(3)]

_, ax = plt.subplots(figsize=(8, 4.6))
sg.plot.duplicates(sg.find_duplicates(folder), folder, ax=ax)
