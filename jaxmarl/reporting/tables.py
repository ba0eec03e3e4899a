"""A table of text and numbers, in four formats. Text stays text in each."""

import csv
import dataclasses
import html
import io
import re

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be read as its options
    "*": "{*}",
}


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

        lines = [f"| {' | '.join(map(escape, row))} |" for row in (self.header, *self.rows)]
        return "\n".join(
            [escape(self.caption), "", lines[0], "|---" * len(self.header) + "|", *lines[1:], ""]
        )

    def latex(self) -> str:
        """Needs the package booktabs."""

        def escape(text: str) -> str:
            return " ".join(text.split()).translate(str.maketrans(_LATEX))

        header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (self.header, *self.rows))
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{escape(self.caption)}}}",
                rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}\toprule",
                *(header, r"\midrule", *rows),
                r"\bottomrule\end{tabular}",
                "\\end{table}\n",
            ]
        )

    def csv(self) -> str:
        def escape(text: str) -> str:
            """A spreadsheet would run a label that begins like a formula."""
            is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-[\d.]+", text)
            return f"'{text}" if is_formula else text

        out = io.StringIO()
        csv.writer(out).writerows(map(escape, row) for row in (self.header, *self.rows))
        return out.getvalue()

    def html(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in row) + "</tr>"

        body = "\n".join([line("th", self.header), *(line("td", row) for row in self.rows)])
        return f"<p>{html.escape(self.caption)}</p>\n<div class=wide><table>{body}</table></div>"
