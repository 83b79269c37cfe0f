#!/opt/venv/bin/python -I
"""Start the command that this file is named after, in whatever container the user has set up."""

import os
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from bids_idgcn.cli import arguments, data
from bids_idgcn.core.errors import IDGCNError

# Under Docker's --read-only, only shared memory is left.
SCRATCH = ("/tmp", "/dev/shm")


def main() -> None:
    command, argv = Path(sys.argv[0]).name, sys.argv[1:]
    if os.geteuid() == 0 and (folders := named_folders(command, argv)):
        become_owner(*folders)
    os.execve(Path(sys.executable).with_name(command), [command, *argv], environment())


def named_folders(command: str, argv: list[str]) -> list[Path]:
    """The folder that the call writes to, then what it reads. The command reports mistakes."""
    with suppress(IDGCNError, SystemExit), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        if command == "bids-idgcn":
            settings = arguments.parse(argv)
            named = (*settings.extraction.atlas, settings.model.model, settings.model.start_from)
            return [settings.output_dir, settings.bids_dir, *map(Path, filter(None, named))]
        if command == "bids-idgcn-data":
            return [data.build_parser().parse_args(argv).path]
        return [Path()]
    return []


def become_owner(output: Path, *inputs: Path) -> None:
    """Run as the output folder's owner. Of a folder that Docker has just made, that is root."""
    # Where the runtime forbids a change of user, root goes on.
    with suppress(OSError):
        output = output.resolve()
        owner = next(folder for folder in (output, *output.parents) if folder.exists()).stat()
        if owner.st_uid != 0:
            # A lab's data is often readable through a group, which the container knows nothing of.
            groups = {*os.getgroups(), *(path.stat().st_gid for path in inputs if path.exists())}
            os.setgroups(sorted(groups - {0}))
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)


def environment() -> dict[str, str]:
    """Shut out the host's Python, and give the libraries somewhere to put their caches."""
    variables = dict(os.environ)
    for name in ("PYTHONPATH", "PYTHONHOME"):
        variables.pop(name, None)
    if scratch := next(filter(writable, (variables.get("TMPDIR", ""), *SCRATCH)), None):
        variables["TMPDIR"] = scratch
        if not writable(variables.get("HOME", "")):
            variables["HOME"] = tempfile.mkdtemp(prefix="home-", dir=scratch)
    return variables


def writable(folder: str) -> bool:
    return os.access(folder, os.W_OK | os.X_OK)


if __name__ == "__main__":
    main()
