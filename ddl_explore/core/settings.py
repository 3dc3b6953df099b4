"""The base of every settings model. Sliders, flags and manifests all read these."""

from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
S = TypeVar("S", bound="Settings")


class Settings(BaseModel):
    """Immutable, and strict about unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def only(self, part: type[S]) -> S:
        """Keep just the settings that one stage reads."""
        return part(**{name: getattr(self, name) for name in part.model_fields})

    def but(self: S, **changes: Any) -> S:
        """A copy with some settings changed, and checked."""
        return self.model_validate(self.model_dump() | changes)

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return self.model_dump(exclude_defaults=True)


class WithPresets(Settings):
    """Its `preset` field names other defaults. A setting that is given wins over the preset."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return cls.PRESETS.get(given.get("preset", "default"), {}) | given

    def changed(self) -> dict[str, Any]:
        """The preset, and the settings that differ from it."""
        own = self.model_dump()
        base = self.model_validate({"preset": own["preset"]}).model_dump() | {"preset": "default"}
        return {name: value for name, value in own.items() if value != base[name]}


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


class Compute(Settings):
    """Where independent fits run. It does not change their results."""

    workers: int | None = Field(
        default=None,
        ge=1,
        le=256,
        title="Processes",
        description="How many fits run at once on this machine. By default, one for each core.",
    )
    scheduler: str | None = Field(
        default=None,
        title="Dask scheduler",
        description="Its address, such as tcp://127.0.0.1:8786. The cohort is sent to its workers.",
    )
