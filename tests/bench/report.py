"""Markdown, printed as it is measured."""


def print_row(*cells):
    """A float is seconds, and is shown as milliseconds."""
    print("|", " | ".join(f"{cell * 1e3:,.1f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True)


def print_head(*names, text_columns=1):
    print_row(*names)
    print("|" + "---|" * text_columns + "--:|" * (len(names) - text_columns))


def times(ratio):
    return f"{ratio:.2f}x"
