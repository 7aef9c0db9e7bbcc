"""Arrays to arrays: the estimator and its uncertainty. No pandas, no I/O."""
