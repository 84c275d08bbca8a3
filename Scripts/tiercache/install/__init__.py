"""The driver on a plain EFI system partition: no flashing."""
