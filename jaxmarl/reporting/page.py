"""Saves a report's figures and tables as files, and one page that holds them all."""

import base64
import html
from collections.abc import Iterable
from pathlib import Path

from jaxmarl.config.members import file_name
from jaxmarl.reporting.figures import Picture
from jaxmarl.reporting.tables import Table, latex

_HEAD = """<!doctype html>
<html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width"><title>Results</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
figure { display: inline-block; vertical-align: top; max-width: 100%; margin: 1em 1em 1em 0 }
img { width: 100% } figcaption, .prose { color: #555; font-size: 13px } .best { font-weight: bold }
li, p, figcaption, .prose { overflow-wrap: anywhere } .prose div { max-height: 6em; overflow-y: auto }
table { border-collapse: collapse; margin-bottom: 1em } .wide { overflow-x: auto }
th, td { padding: .2em .8em; border-top: 1px solid #ccc; text-align: right } th, .prose { border: none }
th:first-child, td:first-child { text-align: left }
</style>
<h1>Results</h1>"""
_LIST = ".report_files"
_DOTS_PER_INCH, _PIXELS_PER_INCH = 200, 140  # in a PNG file, and on the page


class Page:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._earlier = folder, files_of_the_last_report(folder)
        self._parts, self._captions, self._names = [_HEAD], dict[str, str](), list[str]()

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{text}</h2>")

    def notes(self, notes: Iterable[str]) -> None:
        self._parts.append(f"<ul>{''.join(f'<li>{html.escape(note)}</li>' for note in notes)}</ul>")

    def table(self, table: Table) -> None:
        for suffix, text in (("md", table.markdown()), ("tex", table.latex()), ("csv", table.csv())):
            self.file(f"{table.name}.{suffix}").write_text(text, encoding="utf-8", newline="")
        self._parts.append(table.html())

    def figure(self, name: str, picture: Picture) -> None:
        stem = file_name(name)[:104]
        stem += f"_{len(self._captions)}" * (stem.lower() in map(str.lower, self._captions))
        for suffix in ("png", "pdf"):
            picture.figure.savefig(self.file(f"{stem}.{suffix}"), dpi=_DOTS_PER_INCH)
        data = base64.b64encode((self._folder / f"{stem}.png").read_bytes()).decode()
        self._captions[stem] = picture.caption
        self._parts.append(
            f'<figure style="width: {picture.figure.get_figwidth() * _PIXELS_PER_INCH:.0f}px">'
            f'<img alt="{html.escape(stem)}" src="data:image/png;base64,{data}">'
            f"<figcaption>{html.escape(f'{stem}.pdf: {picture.caption}')}</figcaption></figure>"
        )

    def save(self) -> None:
        """Writes the page and the captions, and removes what only the last report had."""
        captions = [f"% {stem}.pdf\n\\caption{{{latex(text)}}}\n" for stem, text in self._captions.items()]
        self.file("figure_captions.tex").write_text("\n".join(captions), encoding="utf-8")
        self.file("report.html").write_text("\n".join(self._parts), encoding="utf-8")
        (self._folder / _LIST).write_text("\n".join(self._names), encoding="utf-8")
        for path in self._earlier - files_of_the_last_report(self._folder):
            path.unlink(missing_ok=True)

    def file(self, name: str) -> Path:
        """Where to write one of the report's files."""
        self._names.append(name)
        return self._folder / name


def files_of_the_last_report(folder: Path) -> set[Path]:
    """It listed them, so no file of the user's is taken for one."""
    names = (folder / _LIST).read_text("utf-8").split() if (folder / _LIST).is_file() else []
    return {folder / file_name(name) for name in names if file_name(name)} | {folder / _LIST}
