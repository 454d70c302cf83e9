"""Sphinx's settings for the manual as a site. `make site` builds it, with the README as its first page."""

import re

project = html_title = "WoC-Bots"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "**/node_modules"]
myst_heading_anchors = 3
nitpicky = True
html_theme = "furo"
html_show_copyright = html_copy_source = False


def list_the_pages(app, name, source):
    """Make the sidebar from the README's list of pages. The build fails for a page that the README leaves out."""
    if name == root_doc:
        manual = source[0].partition("\n## The manual\n")[2]
        for section in manual.split("\n### ")[1:]:
            heading, _, text = section.partition("\n")
            pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", text))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n{pages}\n```\n"


def setup(app):
    app.connect("source-read", list_the_pages)
