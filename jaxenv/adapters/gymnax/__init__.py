"""gymnax, both ways: our games as its environments, and its environments as our games."""

from jaxenv.adapters.extras import needs_extra

with needs_extra("gymnax"):
    from jaxenv.adapters.gymnax.exported import Env, EnvParams, EnvState, FiveValueEnv
    from jaxenv.adapters.gymnax.imported import FromGymnax

__all__ = ["Env", "EnvParams", "EnvState", "FiveValueEnv", "FromGymnax"]
