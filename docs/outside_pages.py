"""A hook for MkDocs, which adds the README and the other files outside `docs/` that the manual links to."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PATTERNS = ("*.md", "CITATION.cff", "benchmarks/*.md", "examples/*.py", "experiments/notebooks/*.ipynb")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in (path for pattern in PATTERNS for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix().replace("README.md", "index.md")
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """On the site, the root of the repository and `docs/` are one folder."""
    return markdown.replace("](docs/", "](").replace("](../", "](").replace("](README.md", "](index.md")
