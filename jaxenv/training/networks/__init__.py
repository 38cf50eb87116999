"""The networks, their action distributions, and a trained one as a Policy."""
