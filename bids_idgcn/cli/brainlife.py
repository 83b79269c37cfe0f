"""The ``bids-idgcn-brainlife`` command, which ``main`` starts in a brainlife task's folder."""

import logging
from collections.abc import Sequence
from logging.handlers import BufferingHandler
from pathlib import Path
from sys import maxsize
from tempfile import TemporaryDirectory

from bids_idgcn.cli.arguments import Parser, parse
from bids_idgcn.cli.main import exit_code, run
from bids_idgcn.core.atomic import write_json
from bids_idgcn.core.errors import IDGCNError
from bids_idgcn.platforms.brainlife_config import read_config
from bids_idgcn.platforms.brainlife_product import failure, product
from bids_idgcn.platforms.brainlife_staging import stage

CONFIG = Path("config.json")
OUTPUT = Path("output")
PRODUCT = Path("product.json")


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        text = f"Run the brainlife task in ./{CONFIG}, and write ./{OUTPUT} and ./{PRODUCT}."
        Parser(prog="bids-idgcn-brainlife", description=text).parse_args(argv)
        # An earlier attempt's product must not outlive a failure of this one.
        write_json(PRODUCT, failure("The task did not finish."))
        try:
            _task()
        except IDGCNError as error:
            write_json(PRODUCT, failure(str(error)))
            raise

    return exit_code(command)


def _task() -> None:
    config = read_config(CONFIG)
    warnings = BufferingHandler(maxsize)
    warnings.setLevel(logging.WARNING)
    logger = logging.getLogger("bids_idgcn")
    with TemporaryDirectory(prefix="staged-", dir=".") as dataset:
        settings = parse([dataset, str(OUTPUT), config.level, *config.options])
        stage(config, Path(dataset))
        logger.addHandler(warnings)
        try:
            run(settings)
        finally:
            logger.removeHandler(warnings)
        write_json(PRODUCT, product(settings, [record.getMessage() for record in warnings.buffer]))
