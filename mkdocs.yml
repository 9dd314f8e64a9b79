site_name: competing-bandits-env
site_description: Firms that learn while competing for customers
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
extra_css: [style.css]
strict: true
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Quick start: index.md
  - The environment: environment.md
  - Policies: policies.md
  - Training: training.md
  - Benchmark: benchmark.md
  - What trained firms do: trained-firms.md
  - Experiments: experiments.md
  - Reproducing the papers: reproduction.md
  - Integrations: integrations.md
  - Performance: performance.md
  - Architecture: architecture.md
  - API reference: api.md
  - Contributing: contributing.md
markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.superfences
  - pymdownx.highlight
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
