"""A note in the results folder by which a run's jobs are found, even after its driver is killed.

Ids cannot serve: queues reuse them, and a submission that times out may be accepted unseen. So all
jobs of a run bear one random name, and a later run cancels only the user's jobs of that name.
"""

import os
import secrets
import string
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from gamma_core.files import write_text
from gamma_core.sweep.cluster.queues import commands


class JobRecord(BaseModel):
    format: Literal[1] = 1
    kind: str = Field(pattern="^(slurm|pbs|sge|lsf)$")
    name: str
    clusters: set[str]
    folder: Path

    @classmethod
    def create(cls, kind: str, clusters: set[str], folder: Path) -> Self:
        # PBS and SGE list ten characters of a name.
        letters = (secrets.choice(string.ascii_letters + string.digits) for _ in range(5))
        name = "gamma" + "".join(letters)
        record = cls(kind=kind, name=name, clusters=clusters or {""}, folder=folder)
        record.save()
        return record

    @property
    def path(self) -> Path:
        return self.folder / f".jobs-{self.name}.json"

    def save(self) -> None:
        write_text(self.path, self.model_dump_json())

    def listing(self) -> commands.Listing:
        return commands.listing(self.kind, self.clusters, self.name)

    def cancel_jobs(self, say: Callable[[str], None]) -> int:
        """Cancel the jobs of this name, and count them. If that fails, the note stays."""
        try:
            jobs = self.listing().named
            commands.cancel(self.kind, jobs)
        except commands.QueueError as error:
            say(f"jobs named {self.name} may still be queued; the next run tries again: {error}")
            return 0
        self.path.unlink(missing_ok=True)
        return len(jobs)


def cancel_leftover_jobs(folder: Path, say: Callable[[str], None]) -> None:
    """Cancel what earlier runs left on the queue. The caller holds the lock of `folder`."""
    for path in folder.glob(".jobs-gamma?????.json"):
        try:
            record = JobRecord.model_validate_json(path.read_bytes())
        except ValidationError:
            continue
        if os.access(record.path, os.F_OK) and not record.path.samefile(path):
            path.unlink()  # in a copy of a results folder, whose original may be running
        elif path.name == record.path.name and not commands.missing_command(record.kind):
            record.folder = folder
            if count := record.cancel_jobs(say):
                say(f"cancelled {count} job{'s' * (count != 1)} that an earlier run left behind")
