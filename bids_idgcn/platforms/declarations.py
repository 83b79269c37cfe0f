"""The app's options and exit codes as flat listings, for launchers and the docs."""

from bids_idgcn.core.errors import INTERRUPTED, IDGCNError
from bids_idgcn.core.options import Option
from bids_idgcn.core.settings import GROUPS


def options() -> dict[str, Option]:
    return {name: declared for group in GROUPS.values() for name, _, declared in group.options()}


def exit_codes() -> dict[int, str]:
    """What each code other than 0 means."""
    kinds: list[type[IDGCNError]] = [IDGCNError, *IDGCNError.__subclasses__()]
    codes = {kind.exit_code: str(kind.__doc__) for kind in kinds if "exit_code" in vars(kind)}
    codes[INTERRUPTED] = "The run was interrupted; the same command goes on with it."
    return dict(sorted(codes.items()))
