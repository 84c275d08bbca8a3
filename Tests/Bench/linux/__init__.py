"""The cache under Linux, on a scaled-down Optane Memory H10."""
