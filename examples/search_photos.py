"""Index a folder of photographs, and search it by example."""

import argparse

from _drawn import output, photo_tiles

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?")
parser.add_argument("query", nargs="?", help="by default, an image from the folder")
arguments = parser.parse_args()
images = sg.datasets.load_image_folder(arguments.folder).data if arguments.folder else photo_tiles()
query = arguments.query or images[len(images) * 2 // 3]

retriever = sg.ImageRetriever(verbose=True).fit(images)
results = retriever.search([query], min(11, len(images)))
print(results)
sg.plot.matches(query, results, images).figure.savefig(output("matches.png"))
sg.plot.similarity_matrix(retriever.similarity_matrix(images[:500])[:, :500]).figure.savefig(output("similarity.png"))
