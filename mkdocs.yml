site_name: jaxmarl-smac
site_dir: build/site
use_directory_urls: false  # so that the site also opens from a disk
hooks: [docs/outside_pages.py]
exclude_docs: |
  /outside_pages.py
  /field_comments.py
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., envs]
          options:
            preload_modules: [jaxmarl_envs, jaxmarl_common]
            extensions: [docs/field_comments.py]
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: false
            filters: ["!^_", "^__call__$"]

nav:
  - Getting started:
      - Start here: index.md
      - running.md
      - python.md
      - policies.md
      - reports.md
      - gpu.md
      - pymarl.md
  - Methods:
      - algorithms.md
      - offline.md
      - several_maps.md
      - two_teams.md
      - mixers.md
      - controllers.md
      - learners.md
      - examples.md
      - recipes.md
  - Environments:
      - environments.md
      - smacv2.md
      - starcraft2.md
      - microrts.md
      - other_environments.md
      - pool.md
  - Evidence:
      - results.md
      - fidelity.md
      - benchmarks.md
      - benchmarks/SOURCES.md
  - Reference:
      - settings.md
      - api.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - architecture.md
