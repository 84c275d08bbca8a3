"""Firmware images and the flash chips that hold them."""
