"""What a config says about one dataset. Importing this loads neither numpy nor pandas."""

import hashlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gamma_core.datasets.limits import MAX_GENERATED_LENGTH, MIN_ROWS
from gamma_core.fingerprint import source_digest
from gamma_core.io.options import ReadOptions, files_of

CLOUD_OPTIONS = {"gaussian_clouds": ("n_clouds", "points", "separation"), "synthetic_pixels": ()}
GeneratorName = Literal[
    "mackey_glass",
    "rossler",
    "lorenz",
    "logistic",
    "ar1",
    "white_noise",
    "gaussian_clouds",
    "synthetic_pixels",
]


class DatasetSpec(ReadOptions):
    """A generator, or one or more files."""

    generator: GeneratorName | None = None
    path: Path | list[Path] | None = Field(None, description="Relative to the config file")
    length: int = Field(1000, ge=MIN_ROWS, le=MAX_GENERATED_LENGTH, description="Training length")
    noise: float = Field(0.0, ge=0, description="Added noise, as a share of the series' std")
    seed: int = Field(0, ge=0, description="Replicate r is generated from seed + r")
    n_clouds: int = Field(11, ge=1, le=1000)
    points: int = Field(178, ge=1, le=20_000, description="Points in each cloud")
    separation: float = Field(6.0, gt=0, description="Between clouds' centres, in their std")
    downsample: int = Field(1, ge=1, description="Learn from means of this many rows")
    detrend: int = Field(0, ge=0, description="Subtract the trailing mean of this many rows")

    @model_validator(mode="before")
    @classmethod
    def _clouds_are_not_temporal(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and str(raw.get("generator")) in CLOUD_OPTIONS:
            return {"temporal": False, **raw}
        return raw

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if (self.generator is None) == (not self.paths):
            raise ValueError("give either `generator` or `path`")
        if self.generator is None:
            allowed = {"path", *ReadOptions.model_fields}
        elif self.generator in CLOUD_OPTIONS:
            allowed = {"generator", "seed", *CLOUD_OPTIONS[self.generator]}
            if self.temporal:
                raise ValueError(f"{self.generator} is a point cloud, so it cannot be temporal")
        else:
            allowed = {"generator", "seed", "length", "noise"}
        allowed |= {"temporal", "downsample", "detrend"} if self.temporal else {"temporal"}
        if stray := sorted(self.model_dump(exclude_defaults=True).keys() - allowed):
            kind = self.generator or ("a file" if self.temporal else "a point cloud")
            raise ValueError(f"`{stray[0]}` does not apply to {kind}")
        return self

    @property
    def paths(self) -> list[Path]:
        return [self.path] if isinstance(self.path, Path) else self.path or []

    @property
    def model_params(self) -> dict[str, int]:
        """The model parameters that this dataset sets."""
        return self.model_dump(include={"downsample", "detrend"}, exclude_defaults=True)

    @property
    def read_options(self) -> dict[str, Any]:
        return self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)

    def resolve(self, folder: Path) -> Self:
        """A copy whose paths are absolute, taking relative ones from `folder`."""
        paths = [(folder / path.expanduser()).resolve() for path in self.paths]
        return self.model_copy(update={"path": paths}) if paths else self

    def fingerprint(self) -> str:
        """A hash of all that building depends on: options, files' names and bytes, and code."""
        modules = ["datasets.building", "datasets.clouds" if self.generator else "io.reading"]
        code = source_digest(*(f"gamma_core.{module}" for module in modules))
        options = self.model_dump_json(exclude={"path", "downsample", "detrend"})
        digest = hashlib.sha256((code + options).encode())
        for path in self.paths:
            for file in files_of(path):
                with file.open("rb") as content:
                    digest.update(bytes(file.relative_to(path.parent)))
                    digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:32]
