"""Prints Markdown tables row by row, so that each result appears as soon as it is measured."""


def print_header(*titles: str) -> None:
    """Prints a table's header row and delimiter row."""
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def print_row(*cells: object) -> None:
    """Prints one row of a table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
