site_name: batchmill
site_dir: build/site
use_directory_urls: false
hooks: [scripts/site_pages.py]

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
not_in_nav: |
  /examples/
  /licence.md

markdown_extensions: [pymdownx.superfences, toc: {permalink: true}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_if_no_docstring: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true

nav:
  - index.md
  - Guides:
      - guides/cells.md
      - guides/sequences.md
      - guides/images.md
      - guides/episodes.md
      - choosing.md
      - moving.md
  - Files:
      - single-cell.md
      - tables.md
      - zarr.md
      - arrays.md
      - image-files.md
      - episodes.md
      - arrow.md
      - remote.md
      - catalog.md
      - damaged-files.md
  - Batches:
      - shuffling.md
      - disk-cache.md
      - genes.md
      - screens.md
      - sequences.md
      - images.md
      - volumes.md
      - map.md
  - Training:
      - distributed.md
      - scvi.md
      - keras-helpers.md
  - Look-up:
      - reference.md
      - api.md
      - command.md
      - check.md
      - performance.md
      - upgrading.md
      - changelog.md
  - Development:
      - architecture.md
      - contributing.md
