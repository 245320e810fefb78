"""What a page, a command or a route sets around its calls: who is acting, and where progress is shown."""

from builder.runtime.context import acting, caller, identifying, system_user

__all__ = ["acting", "caller", "identifying", "system_user"]
