"""Links to the API from Markdown that also reads well on the repository's site."""

import re

from docutils import nodes
from sphinx.addnodes import desc_signature, pending_xref

NAME = re.compile(r"(?:sg\.|skimgfund\.)?([A-Za-z][\w.]*)(?:\(.*\))?")
UNLINKED = (nodes.reference, nodes.title, pending_xref, desc_signature)


def link_names(app, doctree):
    """Link each name in backticks to the reference. Other code stays as it is."""
    for literal in list(doctree.findall(nodes.literal)):
        name = NAME.fullmatch(literal.astext())
        if name and not isinstance(literal.parent, UNLINKED):
            target = f"skimgfund.{name[1]}"
            link = pending_xref(refdomain="py", reftype="obj", reftarget=target)
            literal.parent.replace(literal, link)
            link.append(literal)


def setup(app):
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}
