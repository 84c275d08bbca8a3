"""What `tiercache doctor` knows and checks."""
