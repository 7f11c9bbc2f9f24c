"""The number of clusters, as a parameter. This imports nothing heavy."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from gamma_core.parameters import Parameters

ClusterNumber = Annotated[int, Field(ge=1, le=300)]


@dataclass(eq=False, repr=False)
class ClusterCount(Parameters):
    n_clusters: ClusterNumber | None = None
