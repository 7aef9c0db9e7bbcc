"""From a raw biobank extract to an analysis cohort."""
