"""A table of text and numbers, in four formats. Text stays text in each."""

import csv
import dataclasses
import html
import io
import re
from collections.abc import Callable

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be read as its options
    "*": "{*}",
    "–": "--",
    "…": r"\dots{}",
}
PAPER_CHARACTERS, _PAGE_CHARACTERS = 90, 130  # that fit on a line


class Bold(str):
    """A cell to stress."""


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    header: list[str]
    rows: list[list[str]]
    data: list[list[str]] | None = None  # for CSV, header first, where a cell above holds several numbers
    ends_in_prose: bool = False  # the last column is long, and goes below its row where the format allows

    @property
    def widths(self) -> list[int]:
        """Of each column, in characters."""
        return [max(map(len, column)) + 2 for column in zip(self.header, *self.rows, strict=True)]

    def markdown(self) -> str:
        def escape(text: str) -> str:
            plain = re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
            return f"**{plain}**" if isinstance(text, Bold) else plain

        lines = [f"| {' | '.join(map(escape, row))} |" for row in (self.header, *self.rows)]
        return "\n".join(
            [escape(self.caption), "", lines[0], "|---" * len(self.header) + "|", *lines[1:], ""]
        )

    def latex(self) -> str:
        """Needs the package booktabs."""

        def line(cells: list[str], prose: str) -> str:
            row = " & ".join(rf"\textbf{{{latex(x)}}}" if isinstance(x, Bold) else latex(x) for x in cells)
            below = (
                rf"\multicolumn{{{len(cells)}}}{{p{{0.95\linewidth}}}}{{\raggedright\tiny {latex(prose)}}}"
            )
            return rf"{row} \\" + f"\n{below} \\\\" * bool(prose)

        blocks = [
            "\n".join(
                [
                    rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}\toprule",
                    *(header, r"\midrule", *rows),
                    r"\bottomrule\end{tabular}",
                ]
            )
            for count, (header, *rows) in self._blocks(PAPER_CHARACTERS, line)
        ]
        size = r"\scriptsize" if self.ends_in_prose else r"\small"
        head = f"\\begin{{table}}\\centering{size}\n\\caption{{{latex(self.caption)}}}\n"
        return head + "\n\\par\\medskip\n".join(blocks) + "\n\\end{table}\n"

    def csv(self) -> str:
        def escape(text: str) -> str:
            """A spreadsheet would run a label that begins like a formula."""
            is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-[\d.]+(e[-+]\d+)?", text)
            return f"'{text}" if is_formula else text

        out = io.StringIO()
        csv.writer(out).writerows(map(escape, row) for row in self.data or (self.header, *self.rows))
        return out.getvalue()

    def html(self) -> str:
        def line(cells: list[str], prose: str) -> str:
            row = "".join(f"<td{' class=best' * isinstance(x, Bold)}>{html.escape(x)}</td>" for x in cells)
            below = f"<tr><td class=prose colspan={len(cells)}><div>{html.escape(prose)}</div></td></tr>"
            return f"<tr>{row}</tr>" + below * bool(prose)

        blocks = [
            f"<div class=wide><table>{re.sub('<(/?)td', lambda m: f'<{m[1]}th', header)}{''.join(rows)}"
            "</table></div>"
            for _, (header, *rows) in self._blocks(_PAGE_CHARACTERS, line)
        ]
        return "\n".join([f"<p>{html.escape(self.caption)}</p>", *blocks])

    def _blocks(self, room: int, line: Callable[[list[str], str], str]) -> list[tuple[int, list[str]]]:
        """Its columns in groups that fit the room, each led by the first: their number, and the lines."""
        if self.ends_in_prose:
            lines = [line(self.header[:-1], ""), *(line(row[:-1], row[-1]) for row in self.rows)]
            return [(len(self.header) - 1, lines)]
        widths, groups = self.widths, [[0]]
        for column in range(1, len(widths)):
            if len(groups[-1]) > 1 and sum(widths[i] for i in (*groups[-1], column)) > room:
                groups.append([0])
            groups[-1].append(column)
        return [
            (len(group), [line([row[i] for i in group], "") for row in (self.header, *self.rows)])
            for group in groups
        ]


def latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
