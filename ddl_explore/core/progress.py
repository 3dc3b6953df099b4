"""One callback for reporting progress and for stopping."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Update:
    """Where the work stands. `losses` is filled once per epoch of training."""

    stage: str
    fraction: float
    losses: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    """A share of the whole work. The listener stops the work by raising."""

    listener: Callable[[Update], object] | None = None
    stage: str = ""
    start: float = 0.0
    stop: float = 1.0

    def __call__(self, fraction: float, losses: dict[str, float] | None = None) -> None:
        if self.listener:
            self.listener(Update(self.stage, self._overall(fraction), losses or {}))

    def part(self, start: float, stop: float, stage: str | None = None) -> "Progress":
        """Narrow to a share of this share, and announce it."""
        part = replace(
            self, stage=stage or self.stage, start=self._overall(start), stop=self._overall(stop)
        )
        part(0.0)
        return part

    def over(self, items: Sequence[T]) -> Iterator[T]:
        """Yield the items, reporting after each."""
        for done, item in enumerate(items, start=1):
            yield item
            self(done / len(items))

    def _overall(self, fraction: float) -> float:
        return self.start + min(fraction, 1.0) * (self.stop - self.start)


SILENT = Progress()


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress on standard error, where that is a terminal or a notebook."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        total=1.0,
        bar_format=layout,
        leave=False,
        disable=False if "ipykernel" in sys.modules else None,
    ) as bar:

        def show(update: Update) -> None:
            bar.set_description_str(update.stage, refresh=False)
            bar.update(update.fraction - bar.n)

        yield Progress(show)
