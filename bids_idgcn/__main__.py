"""``python -m bids_idgcn`` is the ``bids-idgcn`` command."""

from bids_idgcn.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
