"""A whole study, from its file to a report that can leave an enclave."""
