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
plugins:
  - search
  - autorefs:
      resolve_closest: true
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            group_by_category: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorials: []  # docs/hooks.py lists the notebooks here
  - Using it:
      - episodes.md
      - opponents.md
      - wrappers.md
      - teams.md
      - training.md
      - baselines.md
      - stages.md
      - evaluation.md
      - reporting.md
      - replays.md
      - cli.md
      - gpu.md
      - performance.md
      - gpu-performance.md
      - glossary.md
  - Games:
      - microrts.md
      - drive.md
      - drive-scenes.md
      - drive-scores.md
      - nmmo.md
      - nmmo-tasks.md
      - sc2.md
      - sc2-scenarios.md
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
      - own-network.md
      - own-algorithm.md
      - own-code.md
      - kit.md
      - architecture.md
      - testing.md
  - Examples:
      - examples/own_bot.md
      - examples/own_wrapper.md
      - examples/own_game.md
      - examples/own_network.md
      - examples/ppo.md
      - examples/play_in_java.md
      - examples/torch_ppo.md
      - examples/torchrl_ppo.md
      - examples/rllib_ppo.md
      - examples/sb3_drive.md
  - Reference:
      - api.md
      - reference/jaxenv.md
      - reference/wrappers.md
      - reference/levels.md
      - reference/kit.md
      - reference/training.md
      - reference/tools.md
      - reference/microrts.md
      - reference/drive.md
      - reference/nmmo.md
      - reference/sc2.md
      - reference/pistonball.md
      - reference/adapters.md
      - reference/compat.md
