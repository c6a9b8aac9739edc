"""A contest's market, made in the same way on a server and from an export."""
