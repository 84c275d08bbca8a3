"""Amounts for people."""


def format_size(size: int) -> str:
    """Bytes in the largest binary unit that fits, such as "27.3 GiB"."""
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> power:
            return f"{size / (1 << power):.1f} {unit}"
    return f"{size} B"
