"""Stands in for a queue's commands: `mock_queue.py STATE COMMAND ARGUMENT...`. No job ever runs.

STATE is a JSON file. Its `faults` give, for each of submit, list and cancel, what the next calls
do instead of working: fail with that text, "hang", or "accept and hang".
"""

import json
import os
import re
import sys
import time
from pathlib import Path

BANNER = "--- Welcome to Stampede3 ---\n3 days until maintenance\n3\n"
ACCEPTED = {
    "slurm": "Submitted batch job {id}",
    "pbs": "{id}.head3",
    "sge": 'Your job {id} ("{name}") has been submitted',
    "lsf": "Job <{id}> is submitted to default queue <normal>.",
}
LISTED = {
    "slurm": "{id},{name}",
    "pbs": "{id}.head3  user  batch  {name:.10}  --  1  1  2gb  01:00  {state}  --",
    "sge": "   {id} 0.50000 {name:.10} user  {state}  01/02/2027 10:00:00   1",
    "lsf": "{id}  user  PEND  normal  head3  -  {name}  Jan  2 10:00",
}


def submit(state, arguments):
    script = sys.stdin.read() if state["kind"] == "lsf" else Path(arguments[0]).read_text()
    cluster = "".join(re.findall(r"#SBATCH --clusters=(\w+)", script)) or state.get("routed", "")
    name = re.findall(r"^#\S+ -[JN] (\S+)", script, re.MULTILINE)[-1]
    state["last_id"] += 1
    job = {"id": str(state["last_id"]), "name": name, "cluster": cluster, "state": "Q"}
    state["jobs"].append(job)
    print(BANNER + ACCEPTED[state["kind"]].format(**job) + (cluster and f" on cluster {cluster}"))


def visible(state, arguments, variable):
    cluster = "".join(re.findall(r"--clusters=(\w+)", " ".join(arguments)))
    hidden = any(name.startswith(variable) for name in os.environ)
    return [job for job in state["jobs"] if job["cluster"] == cluster and not hidden]


def list_jobs(state, arguments):
    jobs = visible(state, arguments, "SQUEUE_")
    if state["kind"] == "lsf" and not jobs:
        print("No unfinished job found", file=sys.stderr)
        sys.exit(255)
    print(*(LISTED[state["kind"]].format(**job) for job in jobs), sep="\n")


def cancel(state, arguments):
    for job in visible(state, arguments, "SCANCEL_"):
        if job["id"] in arguments:
            state["jobs"].remove(job)


def main(path, command, *arguments):
    state = json.loads(Path(path).read_text())
    fault = (state["faults"].get(command) or [""]).pop(0)
    if fault in ("", "accept and hang"):
        {"submit": submit, "list": list_jobs, "cancel": cancel}[command](state, arguments)
    Path(path).write_text(json.dumps(state))
    if fault.endswith("hang"):
        time.sleep(600)
    sys.exit(fault or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
