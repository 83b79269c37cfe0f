"""What the rooms share with the command's log."""

from rich.console import Console

# Messages and progress bars draw on one console, so that messages scroll above the bars.
console = Console(stderr=True)
# The ``extra`` of the first message after which the output folder may be written to.
OUTPUT_ACCEPTED = {"output_accepted": True}
