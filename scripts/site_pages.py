"""A hook for MkDocs. It brings the README and the examples into the site, so that the manual's
links lead somewhere both there and in the repository."""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
LANGUAGES = {".py": "python", ".cpp": "cpp", ".txt": "cmake", "": "text"}


def _outside_pages() -> dict[str, str]:
    """For each file outside docs/ that the site shows, the name of its page."""
    pages = {"README.md": "index.md", "LICENSE": "licence.md"}
    pages |= {name: name.lower() for name in ["CHANGELOG.md", "CONTRIBUTING.md"]}
    for path in sorted((ROOT / "examples").rglob("*.*")):
        if path.suffix in LANGUAGES:
            name = path.relative_to(ROOT).as_posix()
            pages[name] = f"{name}.md"
    return pages


PAGES = _outside_pages()


def on_files(files: Files, config: Any) -> Files:
    for name, page in PAGES.items():
        text = (ROOT / name).read_text()
        if not name.endswith(".md"):
            text = f"# {name}\n\n````{LANGUAGES[Path(name).suffix]}\n{text}````\n"
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    own = page.file.src_uri
    source = next((name for name, made in PAGES.items() if made == own), f"docs/{own}")

    def moved(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[1]))
        there = PAGES.get(target, target.removeprefix("docs/"))
        return "](" + posixpath.relpath(there, posixpath.dirname(own) or ".")

    return (
        re.sub(r"\]\((?!https?:|#)([^)#]+)", moved, markdown)
        if source.endswith(".md")
        else markdown
    )
