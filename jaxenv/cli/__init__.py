"""The `jaxenv` command."""
