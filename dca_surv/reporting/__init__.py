"""Released tables to a report: its page, figures and files."""
