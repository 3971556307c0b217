"""The built manual holds no source files, so a link to one becomes its path."""

import re


def on_page_markdown(markdown, page, **_):
    outside = re.escape("../" * (page.file.src_uri.count("/") + 1))
    return re.sub(rf"\[([^\]]+)\]\({outside}([^)]+)\)", _as_path, markdown)


def _as_path(link):
    text, path = link.groups()
    return f"`{path}`" if path.endswith(text.strip("`")) else f"{text} (`{path}`)"
