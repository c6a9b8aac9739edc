site_name: parimutuel
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            inherited_members: true
            filters: ["!^_"]
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
nav:
  - index.md
  - Guides:
      - classify.md
      - blend.md
      - joint.md
      - forecast.md
      - planning.md
      - hubs.md
      - files.md
      - clusters.md
      - start-up.md
      - names.md
  - The hosted market:
      - organisers.md
      - running-a-hub.md
      - entrants.md
      - site.md
      - static-site.md
      - moving.md
      - operation.md
  - Methods:
      - methods/market.md
      - methods/joint.md
      - methods/blends.md
      - methods/screen.md
      - methods/rules.md
      - methods/auto.md
      - methods/pools.md
      - methods/intervals.md
      - methods/totals.md
      - methods/credit.md
  - Online learners and games:
      - learners/ridge.md
      - learners/gradient.md
      - learners/to-batch.md
      - learners/perceptron.md
      - learners/multikernel.md
      - learners/multitask.md
      - learners/hierarchy.md
      - learners/games.md
      - learners/wagering.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/classifiers.md
      - benchmarks/blends.md
      - benchmarks/forecasts.md
      - benchmarks/plans.md
      - benchmarks/contests.md
      - benchmarks/speed.md
      - benchmarks/learners.md
  - Reference:
      - api.md
      - architecture.md
