"""The base of every settings model. Sliders, flags and manifests all read these."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
S = TypeVar("S", bound="Settings")


class Settings(BaseModel):
    """Immutable, and strict about unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def only(self, part: type[S]) -> S:
        """Keep just the settings that one stage reads."""
        return part(**{name: getattr(self, name) for name in part.model_fields})

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return self.model_dump(exclude_defaults=True)


class Seeded(Settings):
    seed: int = Field(
        default=0,
        ge=0,
        le=2**31 - 1,
        title="Random seed",
        description="The same seed, data and machine give the same result.",
    )


class OnDevice(Settings):
    device: DeviceName = Field(
        default="auto",
        title="Device",
        description="Where to train. Auto takes an NVIDIA GPU (CUDA) if there is one, else the "
        "CPU. Apple's GPU (MPS) is used only when chosen.",
    )
