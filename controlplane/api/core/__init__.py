"""What all routes share: authentication, bodies, errors, paging, versions and the schema."""
