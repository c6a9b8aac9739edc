"""The hosted market: accounts, contests, storage, pages and the API."""
