"""Controls built from the settings models, so that a setting is defined once."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import streamlit as st

from ddl_explore.core.settings import OnDevice, Settings


class Controls:
    """Draws controls for one settings model, and collects their values.

    `scope` keeps the values of different datasets apart. `start` holds the values to start from.
    """

    def __init__(self, model: type[Settings], scope: str, start: Settings | None = None) -> None:
        self._model, self.scope, self._start = model, scope, start or model()
        self.values: dict[str, Any] = {}

    def _common(self, name: str) -> dict[str, Any]:
        field = self._model.model_fields[name]
        return {
            "label": field.title,
            "help": field.description,
            "key": f"{self.scope} {name}",
            "persist_state": "session",
        }

    def _range(self, name: str) -> dict[str, Any]:
        field = self._model.model_fields[name]
        kind = int if int in (field.annotation, *get_args(field.annotation)) else float
        bounds = {
            key: getattr(rule, key)
            for rule in field.metadata
            for key in ("ge", "gt", "le", "lt")
            if hasattr(rule, key)
        }
        low, high, value = (
            bounds.get("ge", bounds.get("gt")),
            bounds.get("le", bounds.get("lt")),
            getattr(self._start, name),
        )
        numbers = {"min_value": low, "max_value": high, "value": value}
        typed = {key: None if number is None else kind(number) for key, number in numbers.items()}
        if kind is int:
            return typed
        return typed | {
            "step": 10.0
            ** math.floor(
                math.log10(field.default or min(high or 10, 100) / (10 if high == 1 else 1)) - 1
            ),
            "format": "%g",
        }

    def slider(self, name: str) -> Any:
        self.values[name] = st.slider(**self._common(name), **self._range(name))
        return self.values[name]

    def choice(
        self, name: str, words: Mapping[Any, str], *, radio: bool = False, ask: bool = False
    ) -> Any:
        """One of `words`' keys. With `ask`, there is no default. A radio shows Markdown."""
        options, start = list(words), getattr(self._start, name)
        index = None if ask else options.index(start) if start in options else 0
        draw: Any = st.radio if radio else st.selectbox
        self.values[name] = draw(
            options=options, index=index, format_func=words.get, **self._common(name)
        )
        return self.values[name]

    def several(
        self, name: str, words: Mapping[Any, str] | Sequence[str], placeholder: str
    ) -> tuple[str, ...]:
        shown = words if isinstance(words, Mapping) else {word: word for word in words}
        start = [value for value in getattr(self._start, name) if value in shown]
        chosen = st.multiselect(
            options=list(shown),
            default=start,
            format_func=shown.__getitem__,
            placeholder=placeholder,
            **self._common(name),
        )
        self.values[name] = tuple(chosen)
        return self.values[name]

    def field(self, name: str, placeholder: str = "automatic") -> Any:
        """The control that suits the setting's type."""
        kind, start = self._model.model_fields[name].annotation, getattr(self._start, name)
        if get_origin(kind) is Literal:
            return self.choice(name, {option: option.capitalize() for option in get_args(kind)})
        if kind is bool:
            self.values[name] = st.toggle(value=start, **self._common(name))
        elif kind in (str, str | None):
            self.values[name] = st.text_input(value=start or "", **self._common(name)) or (
                start and ""
            )
        else:
            options = self._common(name) | self._range(name)
            self.values[name] = st.number_input(placeholder=placeholder, **options)
        return self.values[name]

    def grid(self, *names: str, columns: int = 3) -> None:
        for first in range(0, len(names), columns):
            for cell, name in zip(
                st.columns(columns, vertical_alignment="bottom"), names[first:], strict=False
            ):
                with cell:
                    self.field(name)

    def device(self) -> None:
        """Offers the devices that this machine has, and says which Auto takes."""
        assert issubclass(self._model, OnDevice)
        found = _found_devices()
        self.choice("device", {"auto": f"Auto: {found.get('cuda', found['cpu'])}", **found})
        st.caption("Found: " + "; ".join(found.values()) + ("." if len(found) > 1 else ". No GPU."))


@st.cache_resource(show_spinner="Looking for a GPU…")
def _found_devices() -> dict[str, str]:
    from ddl_explore.core.device import found_devices

    return found_devices()
