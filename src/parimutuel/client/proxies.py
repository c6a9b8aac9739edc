"""The proxy that the environment names, as a cause of a request that fails."""

import os

_VARIABLES = {"http_proxy", "https_proxy", "all_proxy"}


def proxy_variables(*, with_exceptions: bool = False) -> str:
    """The names of those that are set. Their values are never shown, as they may hold passwords."""
    wanted = _VARIABLES | {"no_proxy"} if with_exceptions else _VARIABLES
    return " or ".join(
        sorted(name for name, value in os.environ.items() if value and name.lower() in wanted)
    )
