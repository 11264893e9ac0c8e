"""What the kernel raises for bad input."""


class KernelError(ValueError):
    """A table, belief or setting that the kernel cannot use."""


class TooLargeError(KernelError):
    """A request that would exceed a stated limit of memory or work."""
