"""An extension of Griffe. The comment beside a field, which gives its shape, becomes its docstring."""

from typing import Any

import griffe


class FieldComments(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        for field in cls.members.values():
            if isinstance(field, griffe.Attribute) and not field.docstring and "property" not in field.labels:
                comment = field.lines[-1].partition("  # ")[2]
                if comment or (field.annotation and not field.source.startswith("self.")):
                    field.docstring = griffe.Docstring(comment.replace("[", r"\["), parent=field)
