"""A site's config file."""
