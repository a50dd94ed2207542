"""Sources that the product fetches and keeps itself, and the check of a draft's citations."""
