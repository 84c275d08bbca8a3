"""The words that describe each cache mode to users."""

# What the mode means for the data, and how it handles writes.
DESCRIPTIONS = {
    "writethrough": (
        "the slow drive always has everything",
        "writes go to both drives; losing the fast one loses nothing",
    ),
    "writeback": (
        "new data reaches the slow drive later",
        "writes go to the fast drive first; the volume then needs both",
    ),
    "writearound": ("only reads are cached", "writes go to the slow drive, and only reads are cached"),
}
