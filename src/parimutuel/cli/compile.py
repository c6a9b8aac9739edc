"""`parimutuel compile`."""


def compile() -> None:
    """Compile now what the commands use, as when building an image."""
    from parimutuel.workflows.warm_up import warm_up

    print(f"The compiled code is in {warm_up()}.")
