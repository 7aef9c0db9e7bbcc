"""Results to the tables that may leave an enclave."""
