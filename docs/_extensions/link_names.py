"""Links to the API from Markdown that also reads well on the repository's site."""

import inspect
import re

from docutils import nodes
from sphinx.addnodes import desc_signature, pending_xref

import skimgfund as sg

NAME = re.compile(r"(?:sg\.|skimgfund\.)?([A-Za-z][\w.]*)(?:\(.*\))?")
UNLINKED = (nodes.reference, nodes.title, pending_xref, desc_signature)
# Each is also a column or a parameter, or is the method of any estimator.
AMBIGUOUS = {"fit", "probability", "response", "score"}


def full_name(name, classes):
    """Add the module of a loader, or the class of a method if it is plain which."""
    if name in sg.datasets.__all__:
        return f"datasets.{name}"
    if name in AMBIGUOUS:
        return name
    methods = {owner: getattr(getattr(sg, owner), name, None) for owner in classes}
    owners = sorted(owner for owner in classes if callable(methods[owner]))
    is_one_method = len({methods[owner] for owner in owners}) == 1
    return f"{owners[0]}.{name}" if is_one_method else name


def link_names(app, doctree):
    """Link each name in backticks to the reference. Other code stays as it is."""
    names = {
        literal: match[1]
        for literal in doctree.findall(nodes.literal)
        if (match := NAME.fullmatch(literal.astext()))
        and not isinstance(literal.parent, UNLINKED)
    }
    words = set(re.findall(r"\w+", doctree.astext()))
    classes = [name for name in words if inspect.isclass(getattr(sg, name, None))]
    for literal, name in names.items():
        target = f"skimgfund.{full_name(name, classes)}"
        link = pending_xref(refdomain="py", reftype="obj", reftarget=target)
        literal.parent.replace(literal, link)
        link.append(literal)


def setup(app):
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}
