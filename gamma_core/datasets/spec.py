"""What a config says about one dataset. Importing this loads neither numpy nor pandas."""

import hashlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gamma_core.datasets.limits import MAX_FILE_BYTES, MAX_GENERATED_LENGTH, MIN_ROWS
from gamma_core.errors import InputError
from gamma_core.fingerprint import source_digest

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


class ReadOptions(BaseModel):
    """How to read a file. What is left out is worked out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    columns: list[str] | None = Field(None, min_length=1, description="Columns to learn from")
    time: list[str] | None = Field(None, description="Time column(s); none for row order")
    id: list[str] | None = Field(None, description="Column(s) that name each row's series")
    label: str | None = Field(None, description="Column of known classes, never trained on")
    temporal: bool = Field(True, description="false marks a point cloud")
    header: bool | None = Field(None, description="Whether the first row holds names")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark")
    dayfirst: bool | None = Field(None, description="Whether 01/02 is the first of February")
    missing: list[float] = Field([], description="Numbers that stand for a missing value")
    sheet: str | None = Field(None, description="Sheet of a workbook")

    @field_validator("columns", "time", "id", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        """One name stands for a list of one, and YAML reads the name 16 as a number."""
        if value is None:
            return None
        if value is False or value == "none":
            return []
        return [str(name) for name in ([value] if isinstance(value, str | int) else value)]

    @field_validator("label", "sheet", mode="before")
    @classmethod
    def _name(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @field_validator("missing", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float) else value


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
        modules = ["building", "clouds" if self.generator else "reading"]
        code = source_digest(*(f"gamma_core.datasets.{module}" for module in modules))
        options = self.model_dump_json(exclude={"path", "downsample", "detrend"})
        digest = hashlib.sha256((code + options).encode())
        for path in self.paths:
            for file in files_of(path):
                with file.open("rb") as content:
                    digest.update(bytes(file.relative_to(path.parent)))
                    digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:32]


def files_of(path: Path, limit: int | None = None) -> list[Path]:
    """The file itself, or those of a Zarr store, having checked that they are not too large."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.is_dir() and not any(
        (path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")
    ):
        raise InputError(f"{path} is a folder: name the files in it")
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    size, limit = sum(file.stat().st_size for file in files), limit or MAX_FILE_BYTES
    if size > limit:
        raise InputError(f"{path} is {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB")
    return files
