site_name: jaxenv
site_description: Multi-agent reinforcement learning games in pure JAX
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
use_directory_urls: false  # so that the site also opens from the disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
markdown_extensions: [pymdownx.superfences]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Using it:
      - episodes.md
      - opponents.md
      - wrappers.md
      - teams.md
      - training.md
      - evaluation.md
      - replays.md
      - cli.md
      - gpu.md
      - performance.md
  - Games:
      - microrts.md
      - drive.md
      - drive-scenes.md
      - nmmo.md
      - sc2.md
      - pistonball.md
  - Adapters:
      - gymnasium.md
      - host-libraries.md
      - jax-libraries.md
  - Moving over:
      - from-microrts-py.md
      - from-pufferdrive.md
      - from-neural-mmo.md
      - from-pysc2.md
      - from-pettingzoo.md
  - Building on it:
      - own-game.md
      - kit.md
      - architecture.md
      - testing.md
      - api.md
